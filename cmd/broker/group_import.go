package main

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin/client"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

func importGroupCommand(r *remote) *cobra.Command {
	var passwords, acl string
	var files directory.Files
	cmd := named("import NAME", "Store a Mosquitto password file and ACL file for a group, in place of the last", func(name string) (err error) {
		if files.Passwords, err = textOf(passwords); err != nil {
			return err
		}
		if files.ACL, err = textOf(acl); err != nil {
			return err
		}
		return show(r, client.Request{Method: http.MethodPost, Path: groupPath(name) + "/import", Body: files}, func(p *page, done directory.Imported) {
			p.line("imported into the group %s: users added %d, changed %d, removed %d; ACL rules %d", name, done.Added, done.Changed, done.Removed, done.ACLRules)
		})
	})
	cmd.Example = "  broker group import acme --password-file /etc/mosquitto/passwd --acl-file /etc/mosquitto/acl"
	cmd.Flags().StringVar(&passwords, "password-file", "", "the `file` of users; those of an earlier import that it lacks are deleted")
	cmd.Flags().StringVar(&acl, "acl-file", "", "the `file` of rules; what they do not allow is refused")
	cmd.Flags().BoolVar(&files.RemoveACL, "remove-acl", false, "take the imported ACL file away")
	return cmd
}

// textOf returns a file as UTF-8, or nil if none is named.
func textOf(file string) (*string, error) {
	if file == "" {
		return nil, nil
	}
	lines, err := config.ReadLines(file)
	return new(strings.Join(lines, "\n")), err
}
