package autoscaler

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
)

// shape writes what travels of a message: each field's number and type, with * for a repeated one.
func shape(message protoreflect.MessageDescriptor) string {
	var parts []string
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		kind := field.Kind().String()
		if field.Message() != nil {
			kind = shape(field.Message())
		}
		if field.Cardinality() == protoreflect.Repeated {
			kind = "*" + kind
		}
		parts = append(parts, fmt.Sprintf("%d:%s", field.Number(), kind))
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func TestWireFormat(t *testing.T) {
	const (
		group = "{1:string 2:int32 3:int32 4:string}"
		node  = "{1:string 2:string 3:*{1:string 2:string} 4:*{1:string 2:string}}"
	)
	want := map[protoreflect.Name]string{
		"Refresh":                     "{} {}",
		"Cleanup":                     "{} {}",
		"NodeGroups":                  "{} {1:*" + group + "}",
		"NodeGroupForNode":            "{1:" + node + "} {1:" + group + "}",
		"GPULabel":                    "{} {1:string}",
		"GetAvailableGPUTypes":        "{} {1:*{1:string 2:{1:string 2:bytes}}}",
		"NodeGroupTargetSize":         "{1:string} {1:int32}",
		"NodeGroupIncreaseSize":       "{1:int32 2:string} {}",
		"NodeGroupDecreaseTargetSize": "{1:int32 2:string} {}",
		"NodeGroupDeleteNodes":        "{1:*" + node + " 2:string} {}",
		"NodeGroupNodes":              "{1:string} {1:*{1:string 2:{1:enum 2:{1:string 2:string 3:int32}}}}",
		"NodeGroupTemplateNodeInfo":   "{1:string} {1:bytes 2:bytes}",
		"NodeGroupGetOptions":         "{1:string} {}",
		"PricingNodePrice":            "{1:" + node + "} {}",
		"PricingPodPrice":             "{} {}",
	}
	service := pb.File_internal_front_autoscaler_pb_provider_proto.Services().Get(0)
	if service.FullName() != "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider" || service.Methods().Len() != len(want) {
		t.Errorf("the service is %s, with %d methods", service.FullName(), service.Methods().Len())
	}
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		if got := shape(method.Input()) + " " + shape(method.Output()); got != want[method.Name()] {
			t.Errorf("%s is %s, want %s", method.Name(), got, want[method.Name()])
		}
	}
	// Neighbours of one type could trade places unseen above.
	for message, order := range map[protoreflect.Name]string{
		"Group": "id min_size max_size debug", "Node": "provider_id name labels annotations", "LaunchError": "code message class",
	} {
		fields := service.ParentFile().Messages().ByName(message).Fields()
		for i, name := range strings.Fields(order) {
			if got := fields.ByName(protoreflect.Name(name)).Number(); int(got) != i+1 {
				t.Errorf("%s.%s is field %d, want %d", message, name, got, i+1)
			}
		}
	}
	if pb.Status_RUNNING != 1 || pb.Status_CREATING != 2 || pb.Status_DELETING != 3 {
		t.Errorf("the states are %v", pb.Status_State_value)
	}
}
