package ess

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

func start(t *testing.T, options Options) *Cloud {
	c, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	c.AddGroup("web")
	return c
}

// send signs a request with secret, and checks the code of its answer.
func send(t *testing.T, c *Cloud, secret, parameters, wantCode string) {
	t.Helper()
	query, err := url.ParseQuery(parameters + "&Version=2014-08-28&ScalingGroupId=asg-web&RegionId=" + Region + "&AccessKeyId=" + keyID +
		"&SignatureNonce=" + rand.Text() + "&Timestamp=" + time.Now().UTC().Format(time.RFC3339))
	if err != nil {
		t.Fatal(err)
	}
	query.Set("Signature", sign(stringToSign(http.MethodPost, query), secret))
	response, err := http.Post(c.URL()+"/?"+query.Encode(), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var reply struct{ Code string }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Code != wantCode {
		t.Fatalf("%s: code %q (%v), want %q", parameters, reply.Code, err, wantCode)
	}
}

const setTotal = "Action=ScaleWithAdjustment&SyncActivity=true&AdjustmentType=TotalCapacity&AdjustmentValue="

func TestRequestsAreAuthenticated(t *testing.T) {
	c, list := start(t, Options{}), "Action=DescribeScalingInstances"
	send(t, c, "wrong", list, "SignatureDoesNotMatch")
	send(t, c, keySecret, list+"&Timestamp=2020-01-01T00:00:00Z", "InvalidTimeStamp.Expired")
	send(t, c, keySecret, list+"&SignatureNonce=1", "")
	send(t, c, keySecret, list+"&SignatureNonce=1", "SignatureNonceUsed")
	c.Revoke()
	send(t, c, keySecret, list, "InvalidAccessKeyId.NotFound")
}

func TestTokens(t *testing.T) {
	for spends, afterRefusal := range map[bool]string{false: "", true: "ScalingActivityInProgress"} {
		c := start(t, Options{RefusalSpendsToken: spends})
		c.SetBootTime(time.Hour)
		send(t, c, keySecret, setTotal+"2&ClientToken=a", "")
		send(t, c, keySecret, setTotal+"2&ClientToken=a", "")
		send(t, c, keySecret, setTotal+"3&ClientToken=a", "IdempotentParameterMismatch")
		send(t, c, keySecret, setTotal+"3&ClientToken=b", "ScalingActivityInProgress")
		c.Finish("web")
		send(t, c, keySecret, setTotal+"3&ClientToken=b", afterRefusal)
	}
}

func TestALowerTotalCostsTheOldestInstancesAndIsClampedSilently(t *testing.T) {
	for _, desired := range []bool{false, true} {
		c := start(t, Options{DesiredCapacity: desired})
		ids := c.AddOutside("web", 4)
		c.Protect("web", ids[0], true)
		_ = c.SetBounds("web", providers.Bounds{Min: 2, Max: 9})
		send(t, c, keySecret, setTotal+"0", "")
		if left := c.Inventory("web"); !slices.Equal(left, []string{ids[0], ids[3]}) {
			t.Errorf("of %v, %v are left", ids, left)
		}
	}
}

func TestOnlyADesiredCapacityOutlastsAFailedLaunch(t *testing.T) {
	for desired, want := range map[bool]int{false: 1, true: 3} {
		c := start(t, Options{DesiredCapacity: desired})
		c.SetStock("web", 1)
		send(t, c, keySecret, setTotal+"3", "")
		c.SetStock("web", 9)
		if got := len(c.Inventory("web")); got != want {
			t.Errorf("desired capacity %t: %d instances, want %d", desired, got, want)
		}
	}
}
