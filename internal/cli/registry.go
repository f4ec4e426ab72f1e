package cli

import (
	"cmp"

	"bankbalance/internal/decode"
	"bankbalance/internal/kafka"
)

// SchemaRegistry holds the flag of every command that decodes records. Embed it in the command.
type SchemaRegistry struct {
	SchemaRegistry string `placeholder:"URL" help:"The schema registry of Avro, Protobuf and JSON Schema records (default: schema.registry.url in --command-config)."`
}

// Open returns the registry that the flag names, or else --command-config, or else fallbackURL, with the file's
// sign-in and TLS settings. It returns nil if none of them names one. It asks the registry nothing yet.
func (s SchemaRegistry) Open(k Kafka, fallbackURL string) (*decode.Registry, error) {
	file, err := kafka.ReadRegistrySettings(k.CommandConfig, s.SchemaRegistry != "" || fallbackURL != "")
	if err != nil {
		return nil, err
	}
	options := decode.RegistryOptions(file)
	options.URL = cmp.Or(s.SchemaRegistry, file.URL, fallbackURL)
	if options.URL == "" {
		return nil, nil
	}
	return decode.NewRegistry(options)
}
