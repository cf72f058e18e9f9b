package simulation

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// launchTime is how long a counting cloud takes to act on its count.
const launchTime = 3 * time.Second

// activity is a Token cloud's work on one step.
type activity struct {
	key          string
	wanted, made int
	ended        time.Time
	err          error
}

func (c *Cloud) activity(key string) *activity {
	if i := slices.IndexFunc(c.activities, func(a *activity) bool { return a.key == key }); i >= 0 {
		return c.activities[i]
	}
	return nil
}

// raise takes a create on a counting cloud, and returns the receipt's Ref.
func (c *Cloud) raise(step call, late bool) string {
	more := max(step.Total-c.Desired, 0)
	if c.kind == Counting {
		c.Desired += more
		c.fillSoon()
		return ""
	}
	if c.activity(step.Key) != nil {
		return step.Key
	}
	if late {
		// Its provider asks for so many more, having read the count just before the call was held up.
		more = step.Count
	}
	if c.Bounds != nil {
		more = min(more, max(c.Bounds.Max-c.Desired, 0))
	}
	c.Desired += more
	// It also takes over what earlier activities have left undelivered.
	a := &activity{key: step.Key, wanted: min(max(step.Count, more), c.unclaimed())}
	if a.wanted <= 0 {
		return ""
	}
	c.activities = append(c.activities, a)
	c.g.w.after(launchTime, func() { c.launch(a) })
	return step.Key
}

func (c *Cloud) launch(a *activity) {
	for ; a.made < a.wanted && c.size() < min(c.Desired, c.Stock); a.made++ {
		c.create(a.key)
	}
	a.ended = c.g.w.Now
	if missing := min(a.wanted-a.made, c.Desired-c.size()); missing > 0 {
		a.err = providers.Errorf(providers.OutOfStock, "sold out")
		if c.givesUp {
			c.Desired -= missing
		}
	}
	c.g.checkSize()
}

func (c *Cloud) ended(following []providers.Followed) (endings []providers.Ending) {
	for _, followed := range following {
		if a := c.activity(followed.Ref); past(a.ended, c.g.w.Now) {
			endings = append(endings, providers.Ending{Key: followed.Step.Key, Made: a.made, Err: a.err})
		}
	}
	return endings
}

func (c *Cloud) fillSoon() {
	if c.counts() {
		c.g.w.after(launchTime, c.Fill)
	}
}

// unclaimed is the part of the count that neither exists nor is a running activity's to bring.
func (c *Cloud) unclaimed() int {
	n := c.Desired - c.size()
	for _, a := range c.activities {
		if a.ended.IsZero() {
			n -= a.wanted
		}
	}
	return n
}

// Fill lets a counting cloud work towards its count.
func (c *Cloud) Fill() {
	for c.counts() && c.unclaimed() > 0 && c.size() < c.Stock {
		c.create("")
	}
	c.g.checkSize()
}
