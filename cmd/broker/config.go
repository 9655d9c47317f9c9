package main

import (
	"os"

	"github.com/spf13/cobra"

	"actormq/internal/server/config"
	"actormq/internal/server/node"
)

func init() { commands = append(commands, configCommand) }

func configCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Read the configuration as serve would, with every file that it names, and report the first mistake",
		Args:  cobra.MaximumNArgs(1),
		RunE:  checkConfig,
	}
	config.AddFlags(check.Flags())
	cmd := family("config", "Check a configuration")
	cmd.AddCommand(check)
	return cmd
}

func checkConfig(cmd *cobra.Command, files []string) error {
	for _, file := range files {
		if err := cmd.Flags().Set("config", file); err != nil {
			return err
		}
	}
	cfg, err := config.Load(cmd.Flags(), os.Getenv)
	if err != nil {
		return err
	}
	ports, err := node.LoadPorts(cfg)
	if err != nil {
		return err
	}
	if cfg.Cluster.On() {
		if _, err := node.LoadCredentials(&cfg.Cluster); err != nil {
			return err
		}
	}
	p, users := newPage(cmd.OutOrStdout()), 0
	for _, group := range cfg.Groups {
		users += len(group.Users)
	}
	for _, port := range ports {
		p.line("would listen for %s", port)
	}
	if c := &cfg.Cluster; c.On() {
		p.line("would listen for the cluster on %s, as the node %s of %d", c.ListenAddress(), c.Node, len(c.Peers))
	}
	if err := node.CheckExposure(ports, cfg.Groups[config.DefaultGroup].Group); err != nil && users == 0 && len(cfg.Groups) == 1 {
		p.line("warning: unless the data folder holds a user, %v", err)
	}
	for _, warning := range cfg.Warnings(nil) {
		p.line("warning: %s", warning)
	}
	p.line("the configuration is valid (groups: %d, users: %d, admins: %d)", len(cfg.Groups), users, len(cfg.Admins))
	return p.flush()
}
