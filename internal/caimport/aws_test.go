package caimport

import (
	"strings"
	"testing"
)

func TestAWS(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "not-for-the-output")
	flags := Flags{CloudProvider: "AWS", Nodes: []string{"1:20:nodes.prod.example.com", "0:5:123"}, CloudConfig: "unread.ini"}
	result, cfg := imported(t, flags)
	expectValues(t, cfg.Accounts["aws"].Values, map[string]string{})
	expectValues(t, cfg.Groups["nodes-prod-example-com"].Specs[0], map[string]string{"autoScalingGroup": "nodes.prod.example.com"})
	expectValues(t, cfg.Groups["123"].Specs[0], map[string]string{"autoScalingGroup": "123"})
	if s := cfg.Groups["nodes-prod-example-com"].Settings; s.Min != 1 || s.Max != 20 {
		t.Errorf("the group is %d to %d", s.Min, s.Max)
	}
	for phrase, want := range map[string]bool{"No --region": true, "--cloud-config was not read": true, "not-for-the-output": false} {
		if strings.Contains(string(result.YAML), phrase) != want {
			t.Errorf("want %q in the output: %v\n%s", phrase, want, result.YAML)
		}
	}

	t.Setenv("AWS_REGION", "us-east-2")
	for flag, want := range map[string]string{"": "us-east-2", " EU-West-1 ": "eu-west-1"} {
		flags.Region = flag
		_, cfg = imported(t, flags)
		expectValues(t, cfg.Accounts["aws"].Values, map[string]string{"region": want})
	}
}
