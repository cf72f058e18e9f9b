package caimport

import (
	"cmp"
	"os"
	"strings"
)

func aws(flags Flags, pools []pool, out *document) error {
	region := strings.ToLower(strings.TrimSpace(cmp.Or(flags.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))))
	out.note("Give workers AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or add to the account how cluster-autoscaler signed in:")
	out.note("`auth: webIdentity` for IRSA, `auth: container` for EKS Pod Identity, or `auth: instanceRole`.")
	out.note("Workers need more permissions than it did, and protect the groups' instances from scale-in: see docs/providers/aws.md.")
	if region == "" {
		out.note("No --region was given: add `region` to the account, or give workers AWS_REGION.")
	}
	if flags.CloudConfig != "" {
		out.note("--cloud-config was not read: if it overrides the services' URLs, give the account its endpoints: see docs/providers/aws.md.")
	}
	out.leaveOutFlag("cloud-config", flags.CloudConfig)
	out.leaveOutFlag("cluster-name", flags.ClusterName)
	out.addAccount("aws", mapping{}.with("provider", "aws").with("region", region))
	for _, p := range pools {
		out.addGroup(p, "aws", mapping{}.with("autoScalingGroup", p.name))
	}
	return nil
}
