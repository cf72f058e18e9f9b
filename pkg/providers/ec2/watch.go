package ec2

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
)

const (
	warningType = "EC2 Spot Instance Interruption Warning"
	// The longest poll and the largest batch that SQS allows.
	pollSeconds, batchSize = 20, 10
	// hiddenSeconds is how much of a warning's two minutes is lost when the worker that has it dies.
	hiddenSeconds = 10

	sentAt = types.MessageSystemAttributeNameSentTimestamp
)

// Watch implements [providers.Watcher]. SQS hides a message from other workers while one has it, and shows it again
// unless that one deletes it.
func (p *provider) Watch(ctx context.Context, tell func(context.Context, providers.Interruption) error) error {
	for p.Queue != "" {
		batch, err := callQueue(ctx, p, p.queue.ReceiveMessage, &sqs.ReceiveMessageInput{
			QueueUrl: &p.Queue, WaitTimeSeconds: pollSeconds, MaxNumberOfMessages: batchSize, VisibilityTimeout: hiddenSeconds,
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{sentAt},
		})
		if err == nil {
			err = p.pass(ctx, batch.Messages, tell)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pass tells the warnings of a batch side by side, so that a slow group delays no other's.
func (p *provider) pass(ctx context.Context, batch []types.Message, tell func(context.Context, providers.Interruption) error) error {
	ids, errs := make([]string, len(batch)), make([]error, len(batch))
	for at, message := range batch {
		ids[at] = warnedOf(message)
	}
	found, err := p.find(ctx, ids)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	for at, message := range batch {
		running.Go(func() {
			switch i, listed := found[ids[at]]; {
			case listed && p.groupOf(i) != "":
				if errs[at] = tell(ctx, providers.Interruption{Group: p.groupOf(i), ID: i.id()}); errs[at] != nil {
					return
				}
			case !listed && ids[at] != "" && age(message) < p.settleTime:
				// It may be about an instance of ours that lists do not show yet.
				return
			}
			_, errs[at] = callQueue(ctx, p, p.queue.DeleteMessage, &sqs.DeleteMessageInput{QueueUrl: &p.Queue, ReceiptHandle: message.ReceiptHandle})
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}

// warnedOf returns the id of the instance that a message warns of, or "" if it is anything else.
func warnedOf(message types.Message) string {
	var event struct {
		Source string `json:"source"`
		Type   string `json:"detail-type"`
		Detail struct {
			ID string `json:"instance-id"`
		} `json:"detail"`
	}
	if json.Unmarshal([]byte(aws.ToString(message.Body)), &event) != nil || event.Source != "aws.ec2" || event.Type != warningType || !idShape.MatchString(event.Detail.ID) {
		return ""
	}
	return event.Detail.ID
}

// age is very great for a message that does not tell.
func age(message types.Message) time.Duration {
	sent, _ := strconv.ParseInt(message.Attributes[string(sentAt)], 10, 64)
	return time.Since(time.UnixMilli(sent))
}

func callQueue[In, Out any](ctx context.Context, p *provider, send func(context.Context, *In, ...func(*sqs.Options)) (*Out, error), input *In) (*Out, error) {
	return awsauth.Call(ctx, p.queueSession, func(key aws.CredentialsProvider) (*Out, error) {
		return send(ctx, input, func(o *sqs.Options) { o.Credentials = key })
	})
}
