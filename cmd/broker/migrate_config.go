package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"actormq/internal/server/migrate"
	"actormq/internal/server/migrate/activemq"
	"actormq/internal/server/migrate/mosquitto"
)

func init() { migrations = append(migrations, migrateConfigCommand) }

func migrateConfigCommand() *cobra.Command {
	var definitions []string
	options := activemq.Options{Properties: map[string]string{}, Getenv: os.Getenv}
	cmd := &cobra.Command{
		Use:   "config FILE",
		Short: "Print the configuration that behaves as an activemq.xml or a mosquitto.conf does, and report on each setting",
		Long: "Print the configuration that behaves as an activemq.xml or a mosquitto.conf does. The report, on standard error, gives each\n" +
			"setting by its line: carried, not needed, or not carried and what follows from that. What is not carried of security lets nobody in.",
		Example: "  broker migrate config /opt/activemq/conf/activemq.xml -Dactivemq.data=/var/lib/activemq > broker.yaml\n" +
			"  broker migrate config /etc/mosquitto/mosquitto.conf > broker.yaml",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			for _, definition := range definitions {
				name, value, ok := strings.Cut(definition, "=")
				if !ok || name == "" {
					return errors.New("-D takes NAME=VALUE")
				}
				options.Properties[name] = value
			}
			return migrateConfig(cmd, files[0], options)
		},
	}
	cmd.Flags().StringArrayVarP(&definitions, "define", "D", nil, "give a ${NAME} of the files its value, as `NAME=VALUE`")
	cmd.Flags().StringSliceVar(&options.Harmless, "harmless", nil, "the `name` of a plugin's class, or of an unread file, that has no part in security; any other unknown one has every login refused")
	return cmd
}

// convert tells the two kinds of file apart by their first character, in any encoding.
func convert(file string, options activemq.Options) (*migrate.Conversion, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	switch start := bytes.IndexFunc(content, func(r rune) bool { return r > ' ' && r <= '~' }); {
	case start < 0:
		return nil, fmt.Errorf("%s is empty", file)
	case content[start] == '<':
		return activemq.Convert(file, options)
	case len(options.Properties)+len(options.Harmless) > 0:
		return nil, fmt.Errorf("-D and --harmless are for an activemq.xml, and %s is not XML", file)
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	return mosquitto.Convert(file, mosquitto.Options{Hostname: hostname})
}

func migrateConfig(cmd *cobra.Command, file string, options activemq.Options) error {
	conversion, err := convert(file, options)
	if err != nil {
		return err
	}
	text, err := conversion.YAML()
	if err != nil {
		return err
	}
	if _, err := cmd.OutOrStdout().Write(text); err != nil {
		return err
	}
	_, err = fmt.Fprint(cmd.ErrOrStderr(), conversion.Report)
	return err
}
