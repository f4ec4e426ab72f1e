package statement

// A rowBatch is a run of rows of text on their way from one goroutine to another.
type rowBatch struct {
	rows  []row
	cells []string
	bytes int
}

// readAhead runs scan on a goroutine of its own, so that one core splits the text while another judges the rows.
// visit sees the same rows and the caller the same error as with scan(visit).
func readAhead(scan func(func(*row) error) error, visit func(*row) error) error {
	const batches = 4
	full, empty, stop := make(chan *rowBatch, batches), make(chan *rowBatch, batches), make(chan struct{})
	for range batches {
		empty <- &rowBatch{}
	}
	var scanErr, visitErr error
	go func() {
		defer close(full)
		scanErr = fillBatches(scan, full, empty, stop)
	}()
	for batch := range full {
		for i := 0; i < len(batch.rows) && visitErr == nil; i++ {
			if visitErr = visit(&batch.rows[i]); visitErr != nil {
				close(stop)
			}
		}
		*batch = rowBatch{rows: batch.rows[:0], cells: batch.cells[:0]}
		empty <- batch
	}
	if visitErr != nil {
		return visitErr
	}
	return scanErr
}

func fillBatches(scan func(func(*row) error) error, full chan<- *rowBatch, empty <-chan *rowBatch, stop <-chan struct{}) error {
	const batchBytes, cellOverhead = 256 << 10, 16
	batch := <-empty
	defer func() { full <- batch }()
	return scan(func(r *row) error {
		start := len(batch.cells)
		batch.cells = append(batch.cells, r.cells...)
		batch.rows = append(batch.rows, row{line: r.line, cells: batch.cells[start:]})
		for _, cell := range r.cells {
			batch.bytes += len(cell) + cellOverhead
		}
		if batch.bytes < batchBytes {
			return nil
		}
		full <- batch
		batch = <-empty
		select {
		case <-stop:
			return errEnough
		default:
			return nil
		}
	})
}
