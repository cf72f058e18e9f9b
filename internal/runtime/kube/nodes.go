package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	// watchLife ends a watch that nobody may need any more, and bounds the harm of one that has gone silent.
	watchLife = 10 * time.Minute
	// answerLife is how long one contact with the API server, or one failure, stands for all callers.
	answerLife = time.Second
)

// nodeCache shares one list of Nodes among all groups, and keeps it current with a watch.
type nodeCache struct {
	ctx        context.Context
	close      context.CancelFunc
	answerLife time.Duration

	// turn is held by the one caller that may contact the server and use the fields below.
	turn    chan struct{}
	view    *view
	checked time.Time
	failure error
}

// view is one complete list, and the changes since.
type view struct {
	*index
	began time.Time
	// watching ends with the watch.
	watching context.Context
	stop     context.CancelCauseFunc
}

func newNodeCache() *nodeCache {
	c := &nodeCache{turn: make(chan struct{}, 1), answerLife: answerLife}
	c.ctx, c.close = context.WithCancel(context.Background())
	return c
}

// read returns the Nodes, from a list that began after a time. It fails rather than answer for a server that is away.
func (c *nodeCache) read(ctx context.Context, server api, after time.Time) (*index, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("list Nodes: %w", ctx.Err())
	}
	recent := time.Since(c.checked) < c.answerLife
	usable := c.view != nil && c.view.began.After(after)
	var err error
	switch {
	case recent && c.failure != nil:
		return nil, c.failure
	case recent && usable:
		return c.view.index, nil
	case usable && c.view.watching.Err() == nil:
		// A watch is as quiet when the server is cut off as when nothing changes.
		_, err = server.nodePage(ctx, 1, "")
	default:
		c.dropView()
		c.view, err = c.list(ctx, server)
	}
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		// That says nothing of the server.
		return nil, err
	}
	c.checked, c.failure = time.Now(), err
	if err != nil {
		c.dropView()
		return nil, err
	}
	return c.view.index, nil
}

func (c *nodeCache) dropView() {
	if c.view != nil {
		c.view.stop(nil)
		c.view = nil
	}
}

// list returns once the Nodes are listed and their watch is open. The first failure ends the view.
func (c *nodeCache) list(ctx context.Context, server api) (*view, error) {
	// The watch outlives its caller, who bounds only its opening.
	watching, stop := context.WithCancelCause(c.ctx)
	v, opened := &view{index: newIndex(), began: time.Now(), watching: watching, stop: stop}, make(chan struct{})
	open := sync.OnceFunc(func() { close(opened) })
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := server.nodePage(ctx, int(options.Limit), options.Continue)
			if err != nil {
				stop(err)
			}
			return page, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			changes, err := server.watchNodes(ctx, options.ResourceVersion)
			if err != nil {
				stop(err)
			} else {
				open()
			}
			return changes, err
		},
	}
	go func() {
		life, cancel := context.WithTimeout(watching, watchLife)
		defer cancel()
		stop(cache.NewReflector(listFirst{source}, &corev1.Node{}, v.nodes, 0).ListAndWatchWithContext(life))
	}()
	select {
	case <-opened:
		return v, nil
	case <-ctx.Done():
		stop(fmt.Errorf("list Nodes: %w", ctx.Err()))
	case <-watching.Done():
	}
	return nil, context.Cause(watching)
}

// listFirst keeps client-go from asking a watch for the list.
type listFirst struct{ *cache.ListWatch }

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }
