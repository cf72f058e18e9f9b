package config

import (
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/base/suggest"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/providers"
)

const defaultSettleTime = 30 * time.Second

// namePattern is the form of a group's name, and of an account's.
const namePattern = `^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`

var accountName = regexp.MustCompile(namePattern)

var accountKeys = tableOf(
	key[Account]{name: "provider", required: true, schema: schema{Description: "The kind of provider."},
		read: func(value, *Account) {}}, // findDriver has read it
	optional("endpoint", "The full base URL of a cloud's API. Default: the cloud's own.", baseURL,
		func(a *Account) *string { return &a.Endpoint }),
	optional("settleTime", "How long the provider's lists may lag its writes. Default 30s.", durationOrZero,
		func(a *Account) *time.Duration { return &a.SettleTime }),
	section("rateLimit", "The API budget, shared by all workers. Default: the provider's.", rateLimitKeys,
		func(a *Account) *providers.RateLimit { return &a.RateLimit }),
	section("limits", "The most that the account's groups may have together. Default: no limit.", limitKeys,
		func(a *Account) *settings.Resources { return &a.Limits }),
)

var rateLimitKeys = tableOf(
	optional("perSecond", "API calls a second, reads included.", rate, func(r *providers.RateLimit) *float64 { return &r.PerSecond }),
	optional("burst", "API calls at once. Default: perSecond rounded up.", whole(1, unbounded),
		func(r *providers.RateLimit) *int { return &r.Burst }),
)

var limitKeys = tableOf(
	optional("nodes", "Nodes.", limit(whole[int64](0, unbounded)), func(r *settings.Resources) *int64 { return &r.Nodes }),
	optional("cpu", "Cores, such as 64.", limit(milliCPU), func(r *settings.Resources) *int64 { return &r.MilliCPU }),
	optional("memory", "Memory, such as 512Gi.", limit(memoryBytes), func(r *settings.Resources) *int64 { return &r.MemoryBytes }),
	optional("gpu", "GPUs.", limit(whole[int64](0, unbounded)), func(r *settings.Resources) *int64 { return &r.GPU }),
)

// limit turns a written 0, which allows nothing, into -1: in Resources, zero sets no limit.
func limit(amount kind[int64]) kind[int64] {
	return kind[int64]{amount.schema, func(v value) int64 {
		if n := amount.read(v); n != 0 {
			return n
		}
		return -1
	}}
}

// readAccount returns nil if the provider is not known.
func (p *parser) readAccount(e entry) *Account {
	if !accountName.MatchString(e.name) {
		e.fault("an account's name has 1 to 63 letters, digits, - and _, and starts with a letter or digit")
	}
	driver, known := p.findDriver(e.value)
	names := slices.Concat(accountKeys.names, fieldNames(driver.AccountFields))
	var common, own []entry
	for _, setting := range e.entries(names) {
		if slices.Contains(accountKeys.names, setting.name) {
			common = append(common, setting)
		} else {
			own = append(own, setting)
		}
	}
	if !known {
		p.checkWithoutDriver(e.value, common, own)
		return nil
	}

	account := &Account{Name: e.name, Driver: driver, SettleTime: defaultSettleTime}
	accountKeys.readEntries(e.value, common, account)
	if at, set := p.written[e.path+".endpoint"]; set && !driver.Cloud {
		at.fault("provider %s calls no cloud API, so it takes no endpoint", driver.Name)
	}
	fillRateLimit(e.value, account)
	fields := readFields(e.value, own, withPrivatePlaces(driver.AccountFields), names)
	for _, fault := range fields.check(driver.AccountFields, driver.CheckAccount) {
		fields.report(e.value, fault)
	}
	account.Values = fields.values()
	return account
}

// credentialPlace matches the keys that say where a credential is kept or sent, and so may be given it by mistake.
var credentialPlace = regexp.MustCompile(`(File|Env|Endpoint|Host|URL)$`)

func withPrivatePlaces(fields []providers.Field) []providers.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Private = fields[i].Private || credentialPlace.MatchString(fields[i].Name)
	}
	return fields
}

func (p *parser) findDriver(account value) (providers.Driver, bool) {
	for _, e := range account.entries([]string{"provider"}) {
		if e.name != "provider" || isNull(e.node) {
			continue
		}
		name := oneOf("provider", driverNames(p.drivers...)...).read(e.value)
		for _, driver := range p.drivers {
			if slices.Contains(driverNames(driver), name) {
				return driver, true
			}
		}
	}
	return providers.Driver{}, false
}

// checkWithoutDriver finds what faults it can in an account whose provider is missing or unknown.
func (p *parser) checkWithoutDriver(account value, common, rest []entry) {
	if !slices.ContainsFunc(common, func(e entry) bool { return e.name == "provider" }) {
		for _, e := range rest {
			if _, near := suggest.Nearest(keyWord(e.name), []string{"provider"}); near {
				common = append(common, e)
			}
		}
	}
	accountKeys.readEntries(account, common, new(Account))
}

func driverNames(drivers ...providers.Driver) []string {
	var names []string
	for _, driver := range drivers {
		names = append(append(names, driver.Name), driver.Aliases...)
	}
	return names
}

// fillRateLimit takes the driver's burst only together with the driver's rate.
func fillRateLimit(v value, account *Account) {
	budget, usual := &account.RateLimit, account.Driver.RateLimit
	if _, set := v.written[v.path+".rateLimit.perSecond"]; !set {
		if budget.Burst > 0 && usual.PerSecond == 0 {
			v.written[v.path+".rateLimit"].fault("perSecond is required")
		}
		budget.PerSecond = usual.PerSecond
		if budget.Burst == 0 {
			budget.Burst = usual.Burst
		}
	}
	if budget.Burst == 0 && budget.PerSecond > 0 {
		budget.Burst = int(min(math.Ceil(budget.PerSecond), math.MaxInt32))
	}
}
