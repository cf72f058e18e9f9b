package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	setsPath     = "_apis/runtime/runnerscalesets"
	defaultGroup = 1
)

type scaleSet struct {
	ID      int64   `json:"id,omitempty"`
	Name    string  `json:"name"`
	GroupID int64   `json:"runnerGroupId"`
	Labels  []label `json:"labels"`
	Setting struct {
		DisableUpdate bool `json:"disableUpdate"`
	} `json:"RunnerSetting"`
}

func (s scaleSet) whole() bool { return s.ID > 0 }

type label struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

type runnerGroup struct{ ID int64 }

func (g runnerGroup) whole() bool { return g.ID > 0 }

func setPath(id int64, rest string) string { return fmt.Sprintf("%s/%d%s", setsPath, id, rest) }

// findSet returns the scale set. If there is none, it returns the one to make, which has no id.
func (s *System) findSet(ctx context.Context) (scaleSet, error) {
	group, err := s.groupID(ctx)
	if err != nil {
		return scaleSet{}, err
	}
	found, err := decode[list[scaleSet]](s.service(ctx, call{what: "looking for the scale set", method: http.MethodGet, url: setsPath},
		url.Values{"runnerGroupId": {strconv.FormatInt(group, 10)}, "name": {s.options.ScaleSet}}))
	if err != nil {
		return scaleSet{}, err
	}
	for _, set := range found.Value {
		if strings.EqualFold(set.Name, s.options.ScaleSet) {
			return set, nil
		}
	}
	set := scaleSet{Name: s.options.ScaleSet, GroupID: group, Labels: s.labels()}
	// A machine has one job, which an update would only delay.
	set.Setting.DisableUpdate = true
	return set, nil
}

func (s *System) groupID(ctx context.Context) (int64, error) {
	if s.options.inDefaultGroup() {
		return defaultGroup, nil
	}
	found, err := decode[list[runnerGroup]](s.service(ctx,
		call{what: "looking for runnerGroup", method: http.MethodGet, url: "_apis/runtime/runnergroups/"}, url.Values{"groupName": {s.options.RunnerGroup}}))
	if err != nil {
		return 0, err
	}
	if len(found.Value) != 1 {
		return 0, fmt.Errorf("runnerGroup: %s has %d runner groups named %q: make one in its Actions settings, or leave runnerGroup out",
			s.scope.name, len(found.Value), s.options.RunnerGroup)
	}
	return found.Value[0].ID, nil
}

// ensureSet looks the scale set up afresh, and makes it if it is missing.
func (s *System) ensureSet(ctx context.Context) (scaleSet, error) {
	set, err := s.findSet(ctx)
	if err == nil && set.ID == 0 {
		set, err = decode[scaleSet](s.service(ctx, call{what: "making the scale set", method: http.MethodPost, url: setsPath, body: encode(set)}, nil))
		if err == nil {
			s.options.Log.Info().Str("scaleSet", set.Name).Msg("made the scale set at GitHub")
		} else if other, _ := s.findSet(ctx); other.ID != 0 {
			// Another gateway was quicker, or only the answer was lost.
			set, err = other, nil
		}
	}
	if err == nil {
		s.setID.Store(set.ID)
	}
	return set, err
}

// inSet makes a call whose url is a path in the scale set, and returns the set's id too. It makes a vanished set again.
func (s *System) inSet(ctx context.Context, c call) (answer, int64, error) {
	rest := c.url
	if id := s.setID.Load(); id != 0 {
		c.url = setPath(id, rest)
		if a, err := s.service(ctx, c, nil); refused(err).status != http.StatusNotFound {
			return a, id, err
		}
	}
	set, err := s.ensureSet(ctx)
	if err != nil {
		return answer{}, 0, err
	}
	c.url = setPath(set.ID, rest)
	a, err := s.service(ctx, c, nil)
	return a, set.ID, err
}

func (s *System) labels() (labels []label) {
	for _, name := range append([]string{s.options.ScaleSet}, s.options.Labels...) {
		if !hasLabel(labels, name) {
			labels = append(labels, label{name, "System"})
		}
	}
	return labels
}

func hasLabel(labels []label, name string) bool {
	return slices.ContainsFunc(labels, func(l label) bool { return strings.EqualFold(l.Name, name) })
}

// relabel gives the scale set the configured labels. Only the session's holder calls it, so a scale set that another
// program listens to is left as it is.
func (s *System) relabel(ctx context.Context) error {
	want := s.labels()
	right := func(set scaleSet) bool {
		return len(set.Labels) == len(want) && !slices.ContainsFunc(want, func(l label) bool { return !hasLabel(set.Labels, l.Name) })
	}
	set, err := s.findSet(ctx)
	if err != nil || set.ID == 0 || right(set) {
		return err
	}
	set.Labels = want
	set, err = decode[scaleSet](s.service(ctx, call{what: "setting the scale set's labels", method: http.MethodPatch, url: setPath(set.ID, ""), body: encode(set)}, nil))
	if err == nil && !right(set) {
		return fmt.Errorf("GitHub did not take the labels, so use runs-on: %s. GitHub Enterprise Server needs 3.21, or 3.18 with a feature flag", s.options.ScaleSet)
	}
	return err
}
