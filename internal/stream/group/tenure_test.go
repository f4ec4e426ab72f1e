package group

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"bankbalance/internal/kafka"
)

func generation(member string, number int32, active ...int32) *Generation {
	return &Generation{Proof: kafka.Generation{MemberID: member, Number: number}, Self: Member{Active: active}, replaced: make(chan struct{})}
}

func TestATenureLastsOnlyWhileNoOneElseCanHaveHadItsTasks(t *testing.T) {
	for name, c := range map[string]struct {
		released bool
		next     *Generation
		lasts    bool
	}{
		"the same tasks":                  {false, generation("a", 8, 1, 2), true},
		"one more":                        {false, generation("a", 8, 1, 2, 3), true},
		"without one that was released":   {true, generation("a", 8, 1), true},
		"without one that was not":        {false, generation("a", 8, 1), false},
		"without one that was to stay":    {true, generation("a", 8, 2), false},
		"after a plan that it never got":  {false, generation("a", 9, 1, 2), false},
		"as a new member":                 {false, generation("b", 8, 1, 2), false},
		"in a group that has begun again": {false, generation("a", 1, 1, 2), false},
	} {
		m, last := New(Options{}), generation("a", 7, 1, 2)
		last.Self.Outgoing = []int32{2}
		m.install(t.Context(), last, nil)
		if c.released {
			last.Release()
		}
		m.install(t.Context(), c.next, last.runs())
		lasts := last.Tenure.Context().Err() == nil
		if lasts != c.lasts || (last.Tenure.Latest() == c.next) != c.lasts {
			t.Errorf("%s: the tenure lasts: %v, want %v", name, lasts, c.lasts)
		}
	}
}

func TestRefusedOffsetsAreSentAgainOnlyWithinTheTenure(t *testing.T) {
	for next, want := range map[int32]error{8: nil, 9: ErrTenureEnded} {
		synctest.Test(t, func(t *testing.T) {
			m, last := New(Options{}), generation("a", 7, 1)
			m.install(t.Context(), last, nil)
			done := make(chan error)
			go func() {
				done <- last.Tenure.Use(context.Background(), func(proof kafka.Generation) error {
					if proof.Number != next {
						return kafka.ErrRebalancing
					}
					return nil
				})
			}()
			synctest.Wait()
			m.install(t.Context(), generation("a", next, 1), last.runs())
			if err := <-done; !errors.Is(err, want) {
				t.Errorf("generation %d after 7: %v, want %v", next, err, want)
			}
		})
	}
}
