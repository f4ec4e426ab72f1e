package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strings"

	"bankbalance/internal/api"
	"bankbalance/internal/cli"
	"bankbalance/internal/decode"
	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/stream"
)

type httpFlags struct {
	Listen    string `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Where to serve the API, the page and the metrics (default: ${default})."`
	Advertise string `placeholder:"HOST[:PORT]" help:"Where the other instances reach this one (default: --listen, with the machine's first address for 0.0.0.0)."`
	APIToken  string `placeholder:"TOKEN" help:"The bearer token of the API, which is needed beyond loopback. Prefer the variable: other users can see flags."`
	TLSCert   string `placeholder:"FILE" help:"A PEM certificate chain. With it HTTP is served, and other instances are called, over TLS."`
	TLSKey    string `placeholder:"FILE" help:"The PEM key of --tls-cert."`
	TLSCA     string `name:"tls-ca" placeholder:"FILE" help:"The PEM authorities that sign the other instances' certificates (default: the system's)."`

	quiet bool // the demo says in its own words what it has started
}

// serve runs the job and its HTTP server until ctx ends or either fails.
func (i *instance) serve(ctx context.Context, options stream.Options) error {
	listener, err := cli.Listen(ctx, i.HTTP.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	schemas, err := i.Registry.Open(i.Kafka, "")
	if err != nil {
		return err
	}
	return cli.UntilStopped(ctx, i.HTTP.serveOn(ctx, listener, options, schemas))
}

func (h *httpFlags) serveOn(ctx context.Context, listener net.Listener, options stream.Options, schemas *decode.Registry) error {
	settings, serving, err := h.settings(listener)
	if err != nil {
		return err
	}
	if serving != nil {
		listener = tls.NewListener(listener, serving)
	}
	options.Address = settings.Address
	engine, err := stream.Open(options)
	if err != nil {
		return err
	}
	if !h.quiet {
		logStart(options, listener)
	}
	registry := cli.NewRegistry("balancer")
	registry.MustRegister(engine.Collectors()...)
	settings.Engine, settings.Job, settings.Group, settings.Metrics = engine, options.Job, options.Group, cli.MetricsHandler(registry)
	settings.Kafka, settings.Registry = kafka.Connect(ctx, options.Kafka), schemas
	defer settings.Kafka.Close()
	server, err := api.New(settings)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	paceCollector()
	served := make(chan error, 1)
	go func() { defer stop(); served <- cli.Serve(ctx, listener, server) }()
	err = engine.Run(ctx)
	stop()
	return errors.Join(err, <-served)
}

func logStart(o stream.Options, listener net.Listener) {
	about := []slog.Attr{
		slog.String("job", o.Job.Name), slog.String("input", strings.Join(o.Job.Inputs, ",")), slog.String("output", o.Job.Output),
		slog.String("group", o.Group), slog.String("address", listener.Addr().String()),
	}
	if mapper, ok := o.Job.Mapper.(job.Mapper); ok {
		about = append(about, slog.String("mapping", cmp.Or(mapper.Given.String(), "as stored, if any")))
	}
	slog.LogAttrs(context.Background(), slog.LevelInfo, "starting", about...)
}

// settings checks the flags, and reads the files that they name.
func (h *httpFlags) settings(listener net.Listener) (o api.Options, serving *tls.Config, err error) {
	listening, err := netip.ParseAddrPort(listener.Addr().String())
	if err != nil {
		return o, nil, err
	}
	o.Loopback = listening.Addr().IsLoopback()
	if o.Address, err = api.Advertised(h.Advertise, listening); err != nil {
		return o, nil, err
	}
	if o.Token, err = api.CleanToken(h.APIToken); err != nil {
		return o, nil, err
	}
	if !o.Loopback && o.Token == "" {
		slog.Info("serving only metrics and health: beyond loopback the API needs BALANCER_API_TOKEN", "listen", h.Listen)
	}
	serving, o.PeerTLS, err = api.LoadTLS(h.TLSCert, h.TLSKey, h.TLSCA)
	return o, serving, err
}
