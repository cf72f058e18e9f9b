package config

import (
	"strings"
	"testing"
)

func TestPrices(t *testing.T) {
	groups := mustParse(t, oneAccount+`defaults: {max: 1, price: .25, fallbacks: [{size: a}, {size: b, Price: "1e1"}, {size: c, price: 0}]}
groups: {usual: , own: {price: 2}, free: {price: 0}}`).Groups
	unpriced := mustParse(t, withGroup("max: 1, fallbacks: [{size: a}, {size: b}, {size: c}]")).Groups["g"]
	for name, want := range map[string][]float64{"usual": {.25, .25, 10, 0}, "own": {2, 2, 10, 0}, "free": {0, 0, 10, 0}} {
		var got []float64
		for i, spec := range groups[name].Settings.Specs {
			got, spec.Price = append(got, spec.Price), 0
			equal(t, name+" but for its price", spec, unpriced.Settings.Specs[i])
		}
		equal(t, name, got, want)
		equal(t, name+" for its provider", groups[name].Specs, unpriced.Specs)
	}
	equal(t, "digest", mustParse(t, withGroup("max: 1, price: -0")).Groups["g"].Digest, mustParse(t, withGroup("max: 1")).Groups["g"].Digest)
}

func TestWhatIsNoPrice(t *testing.T) {
	for _, text := range []string{"-0.1", "$3", `"0,42"`, "NaN", "inf", "1e300", "[1]"} {
		for _, group := range []string{"max: 1, price: " + text, "max: 1, fallbacks: [{size: a, price: " + text + "}]"} {
			if _, err := Parse([]byte(withGroup(group)), "/", testDrivers()); err == nil || !strings.Contains(err.Error(), "price: want the cost of a node-hour") {
				t.Errorf("%s: %v", group, err)
			}
		}
	}
}
