package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/asg"
)

func TestOnlineCheckNamesWhatATemplateLeavesOut(t *testing.T) {
	t.Parallel()
	cloud, err := asg.Start()
	proctest.Must(t, err)
	t.Cleanup(cloud.Close)
	cloud.AddGroup("web")
	cloud.SetTag("web", "k8s.io/cluster-autoscaler/node-template/taint/gpu", "yes:NO_SCHEDULE")
	cloud.Deny("DescribeInstanceTypes")
	account := cloud.Account()
	account["provider"], account["endpoint"] = []byte(`"aws"`), fmt.Appendf(nil, "%q", cloud.URL())
	keys, err := json.Marshal(account)
	proctest.Must(t, err)
	config := write(t, fmt.Sprintf("accounts: {a: %s}\ngroups: {web: {max: 1, spec: {autoScalingGroup: web}}}", keys))
	code, output := execute(t.Context(), nil, "check", "--online", "--config", config)
	expect(t, code, 0, output, `warning: the node template: the tag "k8s.io/cluster-autoscaler/node-template/taint/gpu" is left out`,
		"yes:NO_SCHEDULE", "ec2:DescribeInstanceTypes")
}
