package cli

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/proc"
	"github.com/simlock/simlock/internal/tunnel"
)

var errSeveral = api.Errorf(api.BadRequest, "more than one lease fits; say which with --lease, which `simlock status` lists")

// runFarTool is runTool for a device on another machine. It closes conn.
func runFarTool(ctx context.Context, t target, conn *client.Conn, call api.PassthroughInput) error {
	if call.Platform = api.IOS; call.Tool == "adb" {
		call.Platform = api.Android
	}
	grant, err := client.Call(ctx, conn, api.OpLeaseGet, call.LeaseChoice)
	conn.Close()
	if err != nil {
		return err
	} else if len(grant.More) > 0 {
		return errSeveral
	}
	channel := client.NewChannel(t.Endpoint, grant.Lease.ID)
	defer channel.Close()
	switch tool, args := calledTool(call.Tool, call.Args); tool {
	case "adb":
		return runFarADB(ctx, t, channel, grant, args)
	case "simctl":
		status, err := channel.Simctl(ctx, client.Command{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: listen(passedSignals...)})
		if err != nil {
			return err
		}
		return exit(status)
	case "xcodebuild":
		if needsDevice(args) {
			return api.Errorf(api.PassthroughRefused, "xcodebuild cannot use a simulator of another machine; build with -destination 'generic/platform=iOS Simulator' "+
				"and send the app with `simlock simctl install booted PATH.app`, or run the tests on that machine").With(api.Fields{"tool": tool})
		}
	}
	return becomeOwnTool(call.Tool, call.Args)
}

// calledTool looks through xcrun to the tool that it would run.
func calledTool(tool string, args []string) (string, []string) {
	for at := 0; tool == "xcrun" && at < len(args); at++ {
		switch strings.TrimLeft(args[at], "-") {
		case args[at]: // It is no option.
			return calledTool(strings.ToLower(path.Base(args[at])), args[at+1:])
		case "sdk", "toolchain":
			at++
		case "f", "find":
			return tool, args
		}
	}
	return tool, args
}

func needsDevice(xcodebuild []string) bool {
	for i, arg := range xcodebuild {
		if arg == "test" || arg == "test-without-building" || arg == "-showdestinations" ||
			i > 0 && xcodebuild[i-1] == "-destination" && !strings.HasPrefix(arg, "generic/") {
			return true
		}
	}
	return false
}

// becomeOwnTool runs this machine's Xcode, for a call that is about no device.
func becomeOwnTool(tool string, args []string) error {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if program, err := exec.LookPath(filepath.Join(dir, tool)); err == nil && filepath.IsAbs(program) && filepath.Base(dir) != proc.ShimDirName {
			return become(api.Command{Command: program, Args: args})
		}
	}
	return api.Errorf(api.PassthroughRefused, "only simctl runs on a remote simulator's machine, and this one has no %s; build on a Mac, "+
		"and send the app with `simlock simctl install booted PATH.app`", tool).With(api.Fields{"tool": tool})
}

// runFarADB uses the holder's adb server, and with no holder here runs one for as long as the command.
func runFarADB(ctx context.Context, t target, channel *client.Channel, grant api.Grant, args []string) error {
	here, unreached := tunnel.AsOpened(t.urls(), grant)
	if len(unreached) > 0 {
		var err error
		if here.Granted, err = channel.Bring(ctx, grant.Granted); err != nil {
			return err
		}
	}
	command, err := tunnel.ADBCommand(here.Granted, args)
	if err != nil {
		return err
	} else if len(unreached) == 0 {
		return become(command)
	}
	signals := listen(passedSignals...)
	cmd := exec.Command(command.Command, command.Args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err = (environment{command.Env, command.Unset}).enter(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	go func() {
		for sig := range signals {
			_ = cmd.Process.Signal(sig)
		}
	}()
	_ = cmd.Wait() // The status says it all.
	return exit(proc.Status(cmd))
}
