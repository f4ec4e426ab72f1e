// Package cli is what both programs share: flags, logs, signals, exit codes, metrics and the HTTP listener.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"bankbalance/internal/kafka"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// An exitCoder is an error that picks the process's exit code.
type exitCoder interface {
	error
	ExitCode() int
}

// globals are the flags of every command.
type globals struct {
	LogLevel   slog.Level       `default:"info" placeholder:"LEVEL" help:"What to log on standard error: debug, info, warn or error (default: ${default})."`
	CPUProfile string           `placeholder:"FILE" help:"Write a profile for go tool pprof to this file."`
	Version    kong.VersionFlag `env:"-" help:"Show the version."`
}

// Main runs the command that the process's arguments pick from commands, a pointer to a kong grammar, and exits.
//
// Every flag is also a variable that starts with the program's name. Indented lines in description, and in what
// a command's method Help() string returns, are shown as they are: that is where examples go.
//
// A command has the method Run(context.Context) error. The context ends at the first SIGINT or SIGTERM; a second
// one kills the process. An error becomes one line and exit code 1, or that of its method ExitCode() int.
// So does the context's own error after a signal, since the work was not done. See UntilStopped.
func Main(name, description string, commands any, options ...kong.Option) {
	var flags globals
	parser := kong.Must(commands, append([]kong.Option{
		kong.Name(name),
		kong.Description(description),
		kong.Embed(&flags),
		kong.DefaultEnvars(strings.ToUpper(name)),
		kong.Vars{"version": name + " " + Version},
		kong.HelpOptions{Compact: true, WrapUpperBound: 120},
	}, options...)...)
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		exit(name, fmt.Errorf("%w (see %s --help)", err, name), exitUsage)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: flags.LogLevel})))
	if err := run(command, flags.CPUProfile); err != nil {
		if remedy := kafka.Remedy(err); remedy != "" {
			err = fmt.Errorf("%s (%w)", remedy, err)
		}
		exit(name, err, exitCode(err))
	}
}

func run(command *kong.Context, profile string) error {
	if profile != "" {
		file, err := os.Create(profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return fmt.Errorf("--cpu-profile: %w", err)
		}
		defer file.Close()
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))
	err := command.Run()
	if err != nil && UntilStopped(ctx, err) == nil {
		return errors.New("stopped before its work was done")
	}
	return err
}

// UntilStopped is for a command that has no other end than a signal. It returns err, unless that only tells of the signal.
func UntilStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && onlyCanceled(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

// onlyCanceled reports whether err tells of the cancellation and of nothing else: a failure joined to it still counts.
func onlyCanceled(err, cause error) bool {
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return errors.Is(err, context.Canceled) || errors.Is(err, cause)
	}
	for _, part := range joined.Unwrap() {
		if !onlyCanceled(part, cause) {
			return false
		}
	}
	return true
}

func exitCode(err error) int {
	if coder, ok := errors.AsType[exitCoder](err); ok {
		return coder.ExitCode()
	}
	return exitFailure
}

func exit(name string, err error, code int) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", name, Escape(strings.ReplaceAll(err.Error(), "\n", "; ")))
	os.Exit(code)
}
