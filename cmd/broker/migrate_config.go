package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"actormq/internal/server/migrate/activemq"
)

func init() { migrations = append(migrations, migrateConfigCommand) }

func migrateConfigCommand() *cobra.Command {
	var definitions []string
	options := activemq.Options{Properties: map[string]string{}, Getenv: os.Getenv}
	cmd := &cobra.Command{
		Use:   "config FILE",
		Short: "Print the configuration that behaves as an activemq.xml does, and report on each of its elements",
		Long: "Print the configuration that behaves as an activemq.xml does. The report, on standard error, gives each element\n" +
			"by its line: carried, not needed, or not carried and what follows from that. What is not carried of security lets nobody in.",
		Example: "  broker migrate config /opt/activemq/conf/activemq.xml -Dactivemq.data=/var/lib/activemq > broker.yaml",
		Args:    cobra.ExactArgs(1),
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

func migrateConfig(cmd *cobra.Command, file string, options activemq.Options) error {
	conversion, err := activemq.Convert(file, options)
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
