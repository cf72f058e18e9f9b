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

func TestAnyAutoScalingGroupGetsANameOfItsOwn(t *testing.T) {
	generated := "eksctl-production-cluster-nodegroup-general-purpose-workers-NodeGroup-"
	names := []string{generated + "1A2B3C4D5E6", generated + "1A2B3C4D5E7", "a.b", "a-b", "a/b", "_web (blue, green)", "+++"}
	flags := Flags{CloudProvider: "aws"}
	for _, name := range names {
		flags.Nodes = append(flags.Nodes, "0:1:"+name)
	}
	result, cfg := imported(t, flags)
	groups := map[string]string{}
	for group, settings := range cfg.Groups {
		var spec struct{ AutoScalingGroup string }
		must(t, settings.Specs[0].Decode(&spec))
		groups[spec.AutoScalingGroup] = group
	}
	for _, name := range names {
		if groups[name] == "" {
			t.Errorf("no group for %q in:\n%s", name, result.YAML)
		}
	}
	flags.Nodes = flags.Nodes[1:2]
	if _, alone := imported(t, flags); groups["a-b"] != "a-b" || alone.Groups[groups[names[1]]] == nil {
		t.Errorf("a name depends on the other groups: %v", groups)
	}
}
