//go:build integration

package kube

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestServiceAccountHasOnlyItsRights(t *testing.T) {
	cluster := Start(t)
	cluster.Apply(t, "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: reader, namespace: kube-system}\n")
	kubeconfig := cluster.KubeconfigFor(t, cluster.Kubectl(t, "create", "token", "reader", "--namespace=kube-system"))

	cluster.Kubectl(t, "get", "nodes")
	refused := proctest.Run(t, 1, cluster.Command(t, "kubectl", "--kubeconfig", kubeconfig, "get", "nodes"))
	if want := `"system:serviceaccount:kube-system:reader" cannot list`; !strings.Contains(refused.Stderr(), want) {
		t.Errorf("kubectl said %q, want %q", refused.Stderr(), want)
	}
}
