package ec2

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	priceLife = 30 * time.Minute
	// failureLife is how soon a look-up that scaling can do without is tried again.
	failureLife = time.Minute
	// asideTime is the longest that such a look-up may hold up a call.
	asideTime = 3 * time.Second

	linux, windows = "Linux/UNIX", "Windows"
)

type offering struct{ zone, product string }

// priceList has the Spot prices of one instance type.
type priceList map[offering]float64

// pricer returns what tells the price of any of these instances: zero for one that is not Spot, or if it cannot be read.
func (p *provider) pricer(ctx context.Context, instances []instance) func(instance) float64 {
	priced := func(i instance) bool { return i.InstanceLifecycle == types.InstanceLifecycleTypeSpot }
	lists := map[types.InstanceType]priceList{}
	var stale []types.InstanceType
	for _, i := range instances {
		if _, met := lists[i.InstanceType]; !met && priced(i) && i.state() != providers.Removing {
			list, current := p.prices.Get(i.InstanceType)
			if lists[i.InstanceType] = list; !current {
				stale = append(stale, i.InstanceType)
			}
		}
	}
	if len(stale) > 0 {
		read, err := p.readPrices(ctx, stale)
		for _, name := range stale {
			life := failureLife
			if err == nil {
				lists[name], life = read[name], priceLife
			}
			p.prices.Put(name, lists[name], life)
		}
	}
	return func(i instance) float64 {
		if !priced(i) {
			return 0
		}
		product := linux
		if i.Platform != "" {
			product = windows
		}
		return lists[i.InstanceType][offering{aws.ToString(orZero(i.Placement).AvailabilityZone), product}]
	}
}

// readPrices asks for the history from now on, which has the prices in force.
func (p *provider) readPrices(ctx context.Context, names []types.InstanceType) (map[types.InstanceType]priceList, error) {
	ctx, cancel := context.WithTimeout(ctx, asideTime)
	defer cancel()
	input := &ec2.DescribeSpotPriceHistoryInput{InstanceTypes: names, ProductDescriptions: []string{linux, windows}, StartTime: aws.Time(time.Now())}
	var history []types.SpotPrice
	for more := true; more; more = aws.ToString(input.NextToken) != "" {
		page, err := call(ctx, p, p.client.DescribeSpotPriceHistory, input)
		if err != nil {
			return nil, err
		}
		history, input.NextToken = append(history, page.SpotPriceHistory...), page.NextToken
	}
	slices.SortStableFunc(history, func(a, b types.SpotPrice) int { return aws.ToTime(a.Timestamp).Compare(aws.ToTime(b.Timestamp)) })
	lists := map[types.InstanceType]priceList{}
	for _, entry := range history {
		if lists[entry.InstanceType] == nil {
			lists[entry.InstanceType] = priceList{}
		}
		if price, err := strconv.ParseFloat(aws.ToString(entry.SpotPrice), 64); err == nil && price > 0 && !math.IsInf(price, 0) {
			product := strings.TrimSuffix(string(entry.ProductDescription), " (Amazon VPC)")
			lists[entry.InstanceType][offering{aws.ToString(entry.AvailabilityZone), product}] = price
		}
	}
	return lists, nil
}
