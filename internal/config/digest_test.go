package config

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
)

// Running installations have stored these. If this test fails, mend the code and not the figures.
func TestDigestsArePinned(t *testing.T) {
	groups := mustParse(t, fullFile(t)).Groups
	var got []string
	for _, name := range []string{"demo", "gpu", "ci"} {
		g := groups[name]
		got = append(got, fmt.Sprintf("%s %s home %s", name, g.Digest, g.Settings.Home))
		for _, spec := range g.Settings.Specs {
			got = append(got, fmt.Sprintf("  id %s machine %s", spec.ID, spec.Machine))
		}
	}
	equal(t, "digests", strings.Join(got, "\n"), `demo e7ff41652854b9ec home e113d6526a50c837
  id a74f98d8d1ee014f machine 233df708ca2483cf
gpu 43c813928c24160a home 6f26ddb62a5eb019
  id 9ab740ad9ccb128f machine 44136fa355b3678a
ci 266f5b6d3eab256b home b114440461f8f03b
  id b0ec22360d290c0c machine 6666a1626e34f14c
  id 4d2adf6f8f8f044e machine cbe66fcb616d94b9
  id 0e5f10597879f186 machine 55659fe85acbfa83`)

	sum := func(canonical string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(canonical)))[:16] }
	equal(t, "home", groups["gpu"].Settings.Home, sum(`{"account":{"region":"north"},"provider":"counting","spec":{"poolID":"pool-1"}}`))
	equal(t, "machine", groups["ci"].Settings.Specs[0].Machine, sum(`{"metro":"sv","plan":"small","userData":"s3cret-script"}`))
}

func TestWhatChangesEachDigest(t *testing.T) {
	file := fullFile(t)
	before := mustParse(t, file).Groups["ci"]
	for _, c := range []struct{ old, new, want string }{
		{"provider: packet", "provider: metal", ""},
		{"s3cret-token", "rotated", ""},
		{"127.0.0.1:9", "127.0.0.1:10", ""},
		{"[release, claim]", "[claim, release]", ""},
		{"metal", "renamed", "settings"},
		{"max: 200", "max: 201", "settings"},
		{"mute: {max: 0, actions: []}", "mute: {max: 0}", "settings"},
		{"s3cret-other", "changed", "settings"},
		{"projectID: p-1", "projectID: p-2", "settings home"},
		{"billing: hourly", "billing: monthly", "settings id"},
		{"s3cret-script", "changed", "settings id machine"},
	} {
		after := mustParse(t, strings.ReplaceAll(file, c.old, c.new)).Groups["ci"]
		var changed []string
		for _, d := range [][3]string{
			{"settings", before.Digest, after.Digest},
			{"home", before.Settings.Home, after.Settings.Home},
			{"id", before.Settings.Specs[0].ID, after.Settings.Specs[0].ID},
			{"machine", before.Settings.Specs[0].Machine, after.Settings.Specs[0].Machine},
		} {
			if d[1] != d[2] {
				changed = append(changed, d[0])
			}
		}
		equal(t, c.new, strings.Join(changed, " "), c.want)
	}
}

func TestANewFieldChangesNoDigestUntilItIsSet(t *testing.T) {
	later := testDrivers()
	later[0].AccountFields = append(later[0].AccountFields, providers.Field{Name: "host", Type: providers.String, Locates: true})
	later[0].SpecFields = append(later[0].SpecFields, providers.Field{Name: "disks", Type: providers.Strings, Machine: true})
	want := mustParse(t, withGroup("max: 1")).Groups["g"].Digest
	for _, settings := range []string{"max: 1", "max: 1, spec: {disks: [], size: '', env: {}, stock: }"} {
		config, err := Parse([]byte(withGroup(settings)), "/etc/scaler", later)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, settings, config.Groups["g"].Digest, want)
	}
}
