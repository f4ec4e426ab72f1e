package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"bankbalance/internal/cli"
	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/table"
)

// sendLines sends standard input, or with --raw any file, a line at a time.
func (c *sendCommand) sendLines(ctx context.Context) error {
	inputs := slices.Repeat([]*os.File{os.Stdin}, max(len(c.Files), 1))
	for i, path := range c.Files {
		if path == standardInput {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		inputs[i] = file
	}
	start := time.Now()
	out, err := c.open(ctx)
	if err != nil {
		return err
	}
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = c.sendInput(ctx, out, inputs[i])
	}
	sent, unacknowledged := out.finish(ctx)
	if unacknowledged != nil {
		return unacknowledged
	}
	if c.report(sent, start); ctx.Err() != nil && err != nil && !cli.IsTerminal(inputs[0]) {
		return fmt.Errorf("stopped before the end of the input, after %s", counted(sent, "record"))
	}
	return cli.UntilStopped(ctx, err)
}

func (c *sendCommand) sendInput(ctx context.Context, out sink, input *os.File) error {
	name := input.Name()
	if input == os.Stdin {
		name = "standard input"
	}
	if cli.IsTerminal(input) && !c.Raw {
		fmt.Fprintln(os.Stderr, `Type one transaction a line, such as {"name":"kakao","amount":42}. End with Ctrl-D.`)
	}
	lines := bufio.NewReaderSize(untilDone(ctx, input), table.MaxLineBytes)
	var parser ledger.Parser
	for n := 1; ; n++ {
		line, err := readLine(lines)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err == nil && c.Raw:
			err = c.sendRaw(ctx, out, line)
		case err == nil:
			err = c.sendRecord(ctx, out, &parser, line)
		}
		if err == nil && lines.Buffered() == 0 {
			err = out.idle()
		}
		if err != nil {
			return fmt.Errorf("%s: line %d: %w. The lines before it were %s; it and those after it were not", name, n, err, c.verb())
		}
	}
}

func (c *sendCommand) verb() string {
	if c.DryRun {
		return "printed"
	}
	return "sent"
}

// untilDone lets a signal end a read that a terminal or a pipe would block for ever.
func untilDone(ctx context.Context, input io.Reader) io.Reader {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	return reader
}

// readLine returns a line without its end. Part of a line is returned only at the input's end.
func readLine(lines *bufio.Reader) ([]byte, error) {
	line, err := lines.ReadSlice('\n')
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		return nil, fmt.Errorf("it is longer than %d MB", table.MaxLineBytes>>20)
	case err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)):
		return nil, err
	}
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), nil
}

func (c *sendCommand) sendRaw(ctx context.Context, out sink, line []byte) error {
	if c.KeySeparator == "" {
		return out.Send(ctx, nil, line)
	}
	key, value, found := bytes.Cut(line, []byte(c.KeySeparator))
	if !found {
		return fmt.Errorf("%.60q has no key separator %q", line, c.KeySeparator)
	}
	return out.Send(ctx, key, value)
}

// sendRecord sends a line as it is, if the balancer would count it.
func (c *sendCommand) sendRecord(ctx context.Context, out sink, parser *ledger.Parser, line []byte) error {
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 {
		return nil
	}
	t, err := parser.Parse([]byte(c.Account), line)
	if err != nil && line[0] != '{' {
		return fmt.Errorf("%.60q is not a JSON object; name a CSV file or a JSON array as an argument instead", line)
	} else if err != nil {
		return err
	}
	return out.Send(ctx, t.Account, line)
}
