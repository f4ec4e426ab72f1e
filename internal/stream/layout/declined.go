package layout

import (
	"errors"
	"slices"

	"bankbalance/internal/kafka"
)

// DeclinedTopic names the topic that holds the requests that a group has declined.
func DeclinedTopic(group string) string { return group + "-declined" }

// ErrNoDeclinedTopic ends the term in which a job first declines a record. The next one sets NeedsDeclined, and so creates the topic.
var ErrNoDeclinedTopic = errors.New("the topic for declined records does not exist yet")

// nameDeclined makes the declined topic one of the layout's if it exists, or is needed.
// A job that declines nothing thus needs neither the topic nor the right to see it.
func (l *Layout) nameDeclined(client *kafka.Client) error {
	name := DeclinedTopic(l.Group)
	if l.NeedsDeclined {
		l.Declined.Name = name
		if err := l.CheckNames(); err != nil {
			return Halted(StartOver, "%v", err)
		}
		return nil
	}
	if !l.Job.Declines || slices.Contains(l.names(), name) {
		return nil
	}
	found, err := client.Topics(name)
	if kafka.Permanent(err) {
		return nil
	}
	l.Declined.Topic = found[name]
	return err
}
