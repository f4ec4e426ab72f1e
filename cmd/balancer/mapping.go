package main

import (
	"sync"

	"bankbalance/internal/cli"
	"bankbalance/internal/decode"
	"bankbalance/internal/job"
	"bankbalance/internal/mapping"
)

// mappingFlags say how the balance job reads its input.
type mappingFlags struct {
	Map    []string `sep:"none" placeholder:"FIELD=EXPRESSION" help:"Where to find name, amount, time, id, currency or command, over key, value, json and headers; once for each. The variable has one to a line."`
	Where  string   `placeholder:"EXPRESSION" help:"The test that a record must pass to count. Others are skipped."`
	Ignore []string `placeholder:"FIELD" help:"A field that raises no doubt, since it means something else than its name suggests."`
	Remap  bool     `help:"Replace the job's stored --map, --where and --ignore with those given, from where it stands."`
}

// mapper checks the flags.
func (f *mappingFlags) mapper(registry job.OpenRegistry) (job.Mapper, error) {
	spec, err := mapping.NewSpec(f.Where, f.Map, f.Ignore)
	if err == nil {
		_, err = mapping.Compile(spec)
	}
	if err == nil {
		_, err = registry("")
	}
	return job.Mapper{Given: spec, Remap: f.Remap, Registry: registry}, err
}

// registries opens each schema registry once, so that all tasks share its schemas.
func registries(flag cli.SchemaRegistry, kafka cli.Kafka) job.OpenRegistry {
	var mu sync.Mutex
	opened := map[string]*decode.Registry{}
	return func(storedURL string) (_ *decode.Registry, err error) {
		mu.Lock()
		defer mu.Unlock()
		if opened[storedURL] == nil {
			opened[storedURL], err = flag.Open(kafka, storedURL)
		}
		return opened[storedURL], err
	}
}
