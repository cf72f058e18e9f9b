package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func (s *stage) singleUse(ctx context.Context) error {
	heading("The group ci keeps a spare, and never uses a node twice. A claim gets the spare, and waits for no boot.")
	spare, err := s.awaitSpare(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := s.show(ctx, "claim ci job-1 1 --id start --wait"); err != nil {
		return err
	}
	took := time.Since(began)
	claim, err := query[events.Result](ctx, s, "result ci start")
	if err != nil {
		return err
	}
	if len(claim.Nodes) != 1 || claim.Nodes[0].ID != spare {
		return fmt.Errorf("the claim got %v, want the spare %s", claim.Nodes, spare)
	}
	fmt.Printf("Checked: it got the spare, %s, in %s. A boot takes %s.\n", spare, took.Round(time.Millisecond), bootTime)

	heading("The job ends. Its node is deleted, and a new spare takes its place.")
	if err := s.show(ctx, "release ci job-1 --id end --wait"); err != nil {
		return err
	}
	next, err := s.awaitSpare(ctx)
	if err != nil {
		return err
	}
	nodes, err := s.nodes("ci")
	if err != nil {
		return err
	}
	if next == spare || !slices.Equal(nodes, []string{next}) {
		return fmt.Errorf("ci has the nodes %v and the spare %s, want only a new spare", nodes, next)
	}
	s.answered[[2]string{"ci", "start"}], s.answered[[2]string{"ci", "end"}] = true, true
	fmt.Printf("Checked: %s is gone, and %s is the spare, ready %s after the claim.\n", spare, next, time.Since(began).Round(100*time.Millisecond))
	return nil
}

// awaitSpare waits until ci is one ready spare, and returns its id.
func (s *stage) awaitSpare(ctx context.Context) (string, error) {
	var status events.Status
	var failure error
	err := proctest.Until(ctx, func() bool {
		status, failure = query[events.Status](ctx, s, "status ci")
		return failure != nil || status.Spares.Ready == 1 && len(status.Nodes) == 1
	})
	if err = cmp.Or(err, failure); err != nil {
		return "", err
	}
	return status.Nodes[0].ID, nil
}
