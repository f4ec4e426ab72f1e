package main

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"os"

	"bankbalance/internal/cli"
	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/mapping/propose"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/restore"
)

// dryRun prints how a sample of the input would count. It only reads, and joins no group.
func (c *runCommand) dryRun(ctx context.Context, mapper job.Mapper) error {
	client, err := connectToInspect(ctx, c.Instance.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	stored, records, err := c.sample(client)
	if err != nil {
		return err
	}
	mapper.Remap = mapper.Remap || !mapper.Given.Empty() // flags may be tried on a job that has others
	rules, _, err := mapper.Choose(stored, false)
	if err != nil {
		return err
	}
	spec, sample, err := mapper.Sample(rules, records)
	if err != nil {
		return err
	}
	verdicts, err := propose.Try(spec, sample)
	if err != nil {
		return err
	}
	proposal, err := propose.Flags(spec, sample)
	if err != nil {
		return err
	}
	for _, v := range verdicts {
		if _, err := fmt.Printf("%d:%d\t%s\n", v.Partition, v.Offset, cli.Escape(v.String())); err != nil {
			return err
		}
	}
	fmt.Fprintf(os.Stderr, "\nOf a sample of %d records in %s, %s.\n", len(verdicts), c.Topics.InputTopic, propose.Summary(verdicts))
	if proposal == nil {
		return nil
	}
	return printProposal(proposal, stored != nil)
}

// sample returns the job's stored mapping, if it has one, and records from both ends of each partition.
func (c *runCommand) sample(client *kafka.Client) (stored jsontext.Value, _ []jobapi.Record, err error) {
	found, err := client.Topics(c.Topics.InputTopic, layout.StateTopic(c.Topics.Group))
	if err != nil {
		return nil, nil, err
	}
	input, exists := found[c.Topics.InputTopic]
	if !exists {
		return nil, nil, fmt.Errorf("the topic %.250q does not exist: name yours with --input-topic", c.Topics.InputTopic)
	}
	if state, started := found[layout.StateTopic(c.Topics.Group)]; started {
		positions, err := restore.LatestPositions(client, state)
		if err != nil {
			return nil, nil, err
		}
		if p := positions[0]; p != nil && len(p.Mappings) > 0 && p.Inputs[0].Name == input.Name {
			stored = p.Mappings[len(p.Mappings)-1].Rules
		}
	}
	spans, err := read.Spans(client, input, kafka.StableEnd, input.All()...)
	if err != nil {
		return nil, nil, err
	}
	records, err := restore.Sample(client, spans)
	return stored, records, err
}

func printProposal(p *propose.Proposal, remap bool) error {
	fmt.Fprintf(os.Stderr, "With the flags below, %s. They are a guess: check them against what the fields mean.\n", propose.Summary(p.Verdicts))
	for _, note := range p.Notes {
		fmt.Fprintln(os.Stderr, cli.Escape(note))
	}
	flags := p.Spec.String()
	if remap {
		flags += " --remap"
	}
	_, err := fmt.Printf("\n  %s\n", cli.Escape(flags))
	return err
}
