package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// watchLife ends a watch that nobody may need any more, and bounds the harm of one that has gone silent.
	watchLife = 10 * time.Minute
	// answerLife is how long one contact with the API server, or one failure, stands for all callers.
	answerLife = time.Second
)

// directory shares one list of Nodes among all groups, and keeps it current with a watch.
type directory struct {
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
	stop     context.CancelFunc
}

func newDirectory() *directory {
	d := &directory{turn: make(chan struct{}, 1), answerLife: answerLife}
	d.ctx, d.close = context.WithCancel(context.Background())
	return d
}

// read returns the Nodes, from a list that began after a time. It fails rather than answer for a server that is away.
func (d *directory) read(ctx context.Context, server api, after time.Time) (*index, error) {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("list Nodes: %w", ctx.Err())
	}
	recent := time.Since(d.checked) < d.answerLife
	usable := d.view != nil && d.view.began.After(after)
	var err error
	switch {
	case recent && d.failure != nil:
		return nil, d.failure
	case recent && usable:
		return d.view.index, nil
	case usable && d.view.watching.Err() == nil:
		// A watch is as quiet when the server is cut off as when nothing changes.
		_, err = server.nodePage(ctx, 1, "")
	default:
		d.dropView()
		d.view, err = d.list(ctx, server)
	}
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		// That says nothing of the server.
		return nil, err
	}
	d.checked, d.failure = time.Now(), err
	if err != nil {
		d.dropView()
		return nil, err
	}
	return d.view.index, nil
}

func (d *directory) dropView() {
	if d.view != nil {
		d.view.stop()
		d.view = nil
	}
}

func (d *directory) list(ctx context.Context, server api) (*view, error) {
	v := &view{index: newIndex(), began: time.Now()}
	var version string
	for next, more := "", true; more; more = next != "" {
		page, err := server.nodePage(ctx, pageSize, next)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			v.put(entryOf(&page.Items[i]))
		}
		version, next = page.ResourceVersion, page.Continue
	}

	// The watch outlives its caller, who bounds only its opening.
	v.watching, v.stop = context.WithTimeout(d.ctx, watchLife)
	defer context.AfterFunc(ctx, v.stop)()
	changes, err := server.watchNodes(v.watching, version)
	if err != nil {
		v.stop()
		return nil, err
	}
	go v.follow(changes)
	return v, nil
}

func (v *view) follow(changes watch.Interface) {
	defer v.stop()
	defer changes.Stop()
	for change := range changes.ResultChan() {
		switch node, isNode := change.Object.(*corev1.Node); {
		case !isNode:
			// An error, after which changes may be missing.
			return
		case change.Type == watch.Deleted:
			v.drop(node.Name)
		case change.Type == watch.Added, change.Type == watch.Modified:
			v.put(entryOf(node))
		}
	}
}
