//go:build !noec2

package drivers

import "github.com/scaler/scaler/pkg/providers/ec2"

// ec2Driver is apart from the others because its SDK takes minutes to compile.
var ec2Driver = ec2.Driver
