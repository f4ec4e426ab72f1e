package api

import "bankbalance/internal/stream"

var notJoined = fail(unavailable, "this instance has not joined its group yet")

// A home is a key with the task that keeps it.
type home struct {
	key  []byte
	task int32
	// id is set if the path names a transaction.
	id []byte
}

// row serves an account, or a count.
func (s *Server) row(q *question, h home) reply { return s.consult(q, h.task, s.rowReader(h.key)) }

func (s *Server) rowReader(key []byte) reader {
	return func(v *stream.View) ([]byte, error) {
		row, err := v.Row(key)
		if row == nil || err != nil {
			return nil, err
		}
		return s.collection.describe(s.job.NewRows(), key, row)
	}
}

type ownership struct {
	Partition int32    `json:"partition"`
	Owner     string   `json:"owner"`
	Standbys  []string `json:"standbys"`
}

func (s *Server) owner(_ *question, h home) reply {
	placement := s.engine.Placement(h.task)
	o := ownership{Partition: h.task, Owner: placement.Owner.Address}
	for _, m := range placement.Standbys {
		o.Standbys = append(o.Standbys, m.Address)
	}
	return ok(encode(o))
}
