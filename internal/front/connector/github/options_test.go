package github

import "testing"

func TestURLGivesTheAPIAndTheScope(t *testing.T) {
	for page, want := range map[string]scope{
		"https://github.com/acme":                {"https://github.com/acme", "https://api.github.com", "orgs", "acme"},
		"https://WWW.GitHub.com/acme/.github/":   {"https://github.com/acme/.github", "https://api.github.com", "repos", "acme/.github"},
		"https://big.ghe.com/enterprises/big":    {"https://big.ghe.com/enterprises/big", "https://api.big.ghe.com", "enterprises", "big"},
		"https://git.example.com:8443/acme/a.js": {"https://git.example.com:8443/acme/a.js", "https://git.example.com:8443/api/v3", "repos", "acme/a.js"},
	} {
		if got, err := parseScope(page); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", page, got, err)
		}
	}
}

func TestNewNamesTheKeyThatIsWrong(t *testing.T) {
	app := func(o *Options) { o.TokenFile, o.AppID, o.InstallationID, o.PrivateKeyFile = "", "a", 1, "key" }
	page := func(url string) func(*Options) { return func(o *Options) { o.URL = url } }
	for _, c := range []struct {
		want   string
		change func(*Options)
	}{
		{"url must be like", page("github.example/acme")},
		{"url must be like", page("https://github.example")},
		{"url must be like", page("https://github.example/a/b/c")},
		{"url must be like", page("https://github.example/a/..")},
		{"url must be like", page("https://github.example/a%3Fb")},
		{"url must be like", page("https://me:simsecret@github.example/acme")},
		{"https://", page("http://github.com/acme")},
		{"not the API", page("https://api.github.com/acme")},
		{"leave out /orgs", page("https://github.example/orgs/acme")},
		{"scaleSet", func(o *Options) { o.ScaleSet = "" }},
		{"labels", func(o *Options) { o.Labels = []string{"a,b"} }},
		{"runnerGroup", func(o *Options) { o.URL, o.RunnerGroup = o.URL+"/app", "big" }},
		{"max", func(o *Options) { o.Max = 0 }},
		{"either tokenFile", func(o *Options) { o.TokenFile = "" }},
		{"either tokenFile", func(o *Options) { o.InstallationID = 1 }},
		{"needs appID", func(o *Options) { app(o); o.AppID = "" }},
		{"needs installationID", func(o *Options) { app(o); o.InstallationID = 0 }},
		{"needs privateKeyFile", func(o *Options) { app(o); o.PrivateKeyFile = "" }},
		{"enterprise", func(o *Options) { app(o); o.URL = "https://github.example/enterprises/big" }},
	} {
		o := Options{URL: "https://github.example/acme", ScaleSet: "vm", Max: 1, TokenFile: "token"}
		c.change(&o)
		_, err := New(o)
		says(t, err, c.want)
	}
}
