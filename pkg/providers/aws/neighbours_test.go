package aws

import (
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// No request is sent.
func TestAddressesOfEC2AndEKS(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ region, endpoint, ec2Endpoint, ec2, eks string }{
		{"eu-west-1", "", "", "https://ec2.eu-west-1.amazonaws.com/", "https://eks.eu-west-1.amazonaws.com/"},
		{"cn-north-1", "", "", "https://ec2.cn-north-1.amazonaws.com.cn/", "https://eks.cn-north-1.amazonaws.com.cn/"},
		{"eu-west-1", "http://127.0.0.1:1/", "http://127.0.0.1:2", "http://127.0.0.1:2/", "http://127.0.0.1:1/"},
	} {
		opened, err := open(providers.Account{Endpoint: c.endpoint, Values: simkit.Values(map[string]string{"region": c.region, "ec2Endpoint": c.ec2Endpoint})})
		proctest.Must(t, err)
		for service, want := range map[string]string{"ec2": c.ec2, "eks": c.eks} {
			request, err := opened.(*provider).request(t.Context(), query{service: service, path: "/"})
			proctest.Must(t, err)
			equal(t, service, request.URL.String(), want)
		}
	}
}
