package caimport

import (
	"cmp"
	"os"
	"strings"
)

func alicloud(flags Flags, pools []pool, out *document) error {
	region := strings.ToLower(strings.TrimSpace(cmp.Or(flags.Region, os.Getenv("REGION_ID"))))
	out.note("Give workers cluster-autoscaler's variables: ACCESS_KEY_ID and ACCESS_KEY_SECRET, or those of RRSA.")
	out.note("If it used the instance's RAM role instead, add `auth: ramRole` to the account.")
	if region == "" {
		out.note("No --region was given: add `region` to the account, or give workers REGION_ID.")
	}
	out.leaveOutFlag("cloud-config", flags.CloudConfig)
	out.leaveOutFlag("cluster-name", flags.ClusterName)
	out.addAccount("alicloud", mapping{}.with("provider", "alicloud").with("region", region))
	for _, p := range pools {
		out.addGroup(p, "alicloud", mapping{}.with("scalingGroupID", p.name))
	}
	return nil
}
