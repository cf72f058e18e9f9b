package cli

import "runtime/debug"

// version is set by a release build: -ldflags "-X github.com/scaler/scaler/internal/front/cli.version=v1.2.3".
var version string

// Version is the version given to the linker, else the one that Go recorded for the module, else "devel".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
