package config

import (
	"fmt"
	"math"
	"math/big"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/base/span"
)

// parsed is a kind of scalar that parse accepts or refuses. What completes the sentence "want …".
func parsed[V any](what string, s schema, parse func(string) (V, bool)) kind[V] {
	return kind[V]{s, func(v value) (result V) {
		if text, ok := v.scalar(what); ok {
			if result, ok = parse(strings.TrimSpace(text)); !ok {
				v.want(what)
			}
		}
		return result
	}}
}

var text = kind[string]{schema{Type: types{"string", "number", "boolean"}}, func(v value) string {
	s, _ := v.scalar("text")
	return s
}}

// unread keeps a value to be read later, once its provider is known.
func unread(s schema) kind[value] { return kind[value]{s, func(v value) value { return v }} }

var boolean = parsed("true or false", schema{Type: types{"boolean"}}, func(s string) (bool, bool) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
})

// orOff also takes off, for the zero value: with it a group undoes what defaults sets.
func orOff[V any](of kind[V]) kind[V] {
	return kind[V]{of.schema.orOff(), func(v value) (off V) {
		if v.isOff() {
			return off
		}
		return of.read(v)
	}}
}

// isOff takes false too, which is what tools that read YAML 1.1, such as Helm, make of off.
func (v value) isOff() bool {
	_, off := spell(v.node.Value, []string{"off", "false"})
	return off
}

const unbounded = math.MaxInt

func whole[N int | int64](least, most N) kind[N] {
	what := fmt.Sprintf("a whole number of %d or more", least)
	s := schema{Type: types{"integer"}, Minimum: new(int64(least))}
	if most != unbounded {
		what, s.Maximum = fmt.Sprintf("a whole number from %d to %d", least, most), new(int64(most))
	}
	return parsed(what, s, func(s string) (N, bool) {
		n, err := strconv.ParseInt(strings.TrimSuffix(s, ".0"), 10, 64)
		return N(n), err == nil && n >= int64(least) && n <= int64(most)
	})
}

var rate = parsed("a number above 0", schema{Type: types{"number"}, ExclusiveMinimum: new(int64(0))},
	func(s string) (float64, bool) {
		n, err := strconv.ParseFloat(s, 64)
		return n, err == nil && n > 0 && !math.IsInf(n, 0)
	})

// mostPrice keeps every sum of costs finite.
const mostPrice = 1_000_000_000

var price = parsed("the cost of a node-hour: a number from 0 to 1000000000 with no currency, such as 0.42",
	schema{Type: types{"number"}, Minimum: new(int64(0)), Maximum: new(int64(mostPrice))},
	func(s string) (float64, bool) {
		n, err := strconv.ParseFloat(s, 64)
		return math.Abs(n), err == nil && n >= 0 && n <= mostPrice
	})

// minInterval keeps a worker from spinning: a group acts again after most of its durations.
const minInterval = 10 * time.Millisecond

var (
	durationOrZero = kind[time.Duration]{
		schema{AnyOf: []schema{{Type: types{"string"}, Pattern: span.Pattern}, {Type: types{"integer"}, Minimum: new(int64(0)), Maximum: new(int64(0))}}},
		func(v value) time.Duration { return readDuration(v, 0, "a duration of 0 or more") },
	}
	duration = kind[time.Duration]{
		schema{Type: types{"string"}, Pattern: span.Pattern, AllOf: []schema{{Pattern: "[1-9]"}}},
		func(v value) time.Duration {
			return readDuration(v, minInterval, "a duration above 0, and of 10ms or more")
		},
	}
	bareNumber = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)
)

func readDuration(v value, least time.Duration, bounded string) time.Duration {
	const what = "a duration such as 500ms, 30s, 10m or 1h30m"
	s, ok := v.scalar(what)
	if !ok {
		return 0
	}
	d, err := span.Parse(strings.TrimSpace(s))
	switch {
	case err != nil && bareNumber.MatchString(s):
		v.want("a duration with a unit, such as 30s or 10m")
	case err != nil:
		v.want(what)
	case d < least:
		v.want(bounded)
	}
	return d
}

// quantity is a kind of amount written as in Kubernetes: a number and one of units, which say what each is worth.
// It is zero or at least least; a fraction left over is rounded up.
func quantity(what, pattern string, units map[string]int64, least int64) kind[int64] {
	form := regexp.MustCompile(pattern)
	s := schema{Type: types{"string", "number"}, Pattern: pattern, Minimum: new(int64(0))}
	return parsed(what, s, func(s string) (int64, bool) {
		match := form.FindStringSubmatch(s)
		if match == nil {
			return 0, false
		}
		amount, _ := new(big.Rat).SetString(match[1])
		amount.Mul(amount, big.NewRat(units[match[2]], 1))
		n := new(big.Int).Quo(amount.Num(), amount.Denom())
		if !amount.IsInt() {
			n.Add(n, big.NewInt(1))
		}
		return n.Int64(), n.IsInt64() && (n.Sign() == 0 || n.Int64() >= least)
	})
}

var (
	milliCPU = quantity("a number of cores such as 4, 0.5 or 500m", `^([0-9]{1,12}(?:\.[0-9]{1,3})?)(m?)$`,
		map[string]int64{"": 1000, "m": 1}, 1)
	// The floor catches "memory: 16", which would be sixteen bytes.
	memoryBytes = quantity("an amount of memory such as 15Gi or 512Mi, at least 1M",
		`^([0-9]{1,19}(?:\.[0-9]{1,9})?) ?(?:(k|Ki|[MGTP]i?)B?)?$`, map[string]int64{
			"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15,
			"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50,
		}, 1e6)
)

// oneOf reads one of a few words in any letter case. Noun says what they are.
func oneOf[S ~string](noun string, choices ...S) kind[S] {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return kind[S]{schema{Enum: words}, func(v value) S {
		s, ok := v.scalar("one of " + strings.Join(words, ", "))
		word, known := spell(strings.TrimSpace(s), words)
		switch {
		case !ok || known:
		case v.private:
			v.want("one of " + strings.Join(words, ", "))
		default:
			v.fault("unknown %s %q; %s", noun, shorten(s), hint(s, words))
		}
		return S(word)
	}}
}

// listOf reads a list, or a single scalar as a list of one. An empty list is not nil.
func listOf[V any](item kind[V]) kind[[]V] {
	s := schema{AnyOf: []schema{{Type: types{"array"}, Items: &item.schema}, item.schema}}
	return kind[[]V]{s, func(v value) []V {
		if v.node.Kind == yaml.ScalarNode {
			return []V{item.read(v)}
		}
		list := []V{}
		for _, element := range v.items() {
			list = append(list, item.read(element))
		}
		return list
	}}
}

var textMap = kind[map[string]string]{
	mappingOf(schema{Type: types{"string", "number", "boolean", "null"}}),
	func(v value) map[string]string {
		texts := map[string]string{}
		for _, e := range v.entries(nil) {
			texts[e.name] = text.read(e.value)
		}
		return texts
	},
}

var amountForm = regexp.MustCompile(`^([0-9]{1,19}(?:\.[0-9]{1,9})?) ?(?:(m|[eE][0-9]{1,2})|(k|Ki|[MGTPE]i?)B?)?$`)

// amount is a Kubernetes quantity, which stays text.
var amount = parsed("an amount such as 2 or 100Gi", schema{Type: types{"string", "number"}, Pattern: amountForm.String(), Minimum: new(int64(0))},
	func(s string) (string, bool) {
		return amountForm.ReplaceAllString(s, "$1$2$3"), amountForm.MatchString(s)
	})

var taintForm = regexp.MustCompile(`^([^\s=:]+(?:=[^\s=:]*)?):([A-Za-z]+)$`)

var taint = parsed("a taint such as gpu=true:NoSchedule, whose effect is NoSchedule, PreferNoSchedule or NoExecute",
	schema{Type: types{"string"}, Pattern: `^[^\s=:]+(=[^\s=:]*)?:(NoSchedule|PreferNoSchedule|NoExecute)$`},
	func(s string) (string, bool) {
		match := taintForm.FindStringSubmatch(s)
		if match == nil {
			return "", false
		}
		effect, known := spell(match[2], []string{"NoSchedule", "PreferNoSchedule", "NoExecute"})
		return match[1] + ":" + effect, known
	})

var baseURL = kind[string]{schema{Type: types{"string"}, Pattern: `^https?://[^/@?#\s]+(/[^?#\s]*)?$`}, func(v value) string {
	const what = "a full URL such as https://api.example.com"
	v.private = true // a URL may hold a password
	s, ok := v.scalar(what)
	switch address, err := url.Parse(s); {
	case !ok:
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		v.want(what)
	case address.User != nil:
		v.want("a URL without a user name or password")
	case strings.ContainsAny(s, "?# "):
		v.want("a base URL, without a query, a fragment or spaces")
	}
	return s
}}
