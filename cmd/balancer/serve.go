package main

import (
	"context"
	"errors"
	"net/http"

	"bankbalance/internal/cli"
	"bankbalance/internal/stream"
)

type httpFlags struct {
	Listen string `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Where to serve the API, the page and the metrics (default: ${default})."`
}

// serve runs the job and its HTTP server until ctx ends or either fails.
func (i *instance) serve(ctx context.Context, options stream.Options) error {
	listener, err := cli.Listen(ctx, i.HTTP.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	options.Address = "http://" + listener.Addr().String()
	engine, err := stream.Open(options)
	if err != nil {
		return err
	}
	registry := cli.NewRegistry("balancer")
	registry.MustRegister(engine.Collectors()...)
	mux := http.NewServeMux()
	mux.Handle("/metrics", cli.MetricsHandler(registry))

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() { defer stop(); served <- cli.Serve(ctx, listener, mux) }()
	err = engine.Run(ctx)
	stop()
	return errors.Join(err, <-served)
}
