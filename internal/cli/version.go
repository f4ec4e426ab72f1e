package cli

import "runtime/debug"

// Version is set with -ldflags "-X bankbalance/internal/cli.Version=…". Without that, it is what Go recorded of the build.
var Version string

func init() { Version = version() }

func version() string {
	if Version != "" {
		return Version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
