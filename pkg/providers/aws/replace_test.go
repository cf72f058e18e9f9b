package aws

import (
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func (r *rig) absent(ids ...string) []string {
	r.t.Helper()
	receipt, err := r.p.Remove(r.t.Context(), r.group, providers.RemoveStep{Key: newKey(), IDs: ids})
	proctest.Must(r.t, err)
	return slices.Sorted(slices.Values(receipt.Absent))
}

func TestInstancesThatTheGroupTookFirstAreAbsent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	existing := r.AddOutside(web, 5)
	r.Interrupt(web, existing[0])
	r.SetDeleteTime(time.Hour)
	r.Interrupt(web, existing[1])
	same(t, "absent", r.absent(existing[:3]...), existing[:2])
	r.expect(4, existing[:3]...)

	r.SetDeleteTime(0)
	r.before(terminateAction, func() { r.Interrupt(web, existing[3]) })
	same(t, "absent when the call came", r.absent(existing[3]), existing[3:4])
	r.expect(4, existing[:4]...)
}

func TestALaunchAheadIsExcessAndFillsNoStep(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	existing := r.AddOutside(web, 2)
	finish := r.LaunchAhead(web, existing[0])
	equal(t, "ahead", r.observe().Ahead, 1)
	r.grow(1, 3)
	finish()
	r.expect(3, existing[0])
	equal(t, "ahead afterwards", r.observe().Ahead, 0)
}
