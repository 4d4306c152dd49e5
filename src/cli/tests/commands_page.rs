//! Generates the manual's page of commands from the command line's own help.

use clap::CommandFactory;

use crate::cli::Cli;

fn options(command: &clap::Command) -> String {
    let row = |arg: &clap::Arg| {
        let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
        format!("| `{short}{}` | {} |\n", arg.to_string().replace('|', "\\|"), arg.get_help().unwrap())
    };
    let is_own = |arg: &&clap::Arg| arg.is_global_set() == command.has_subcommands() && arg.get_id() != "help";
    let rows: String = command.get_arguments().filter(is_own).filter(|arg| arg.get_help().is_some()).map(row).collect();
    format!("| Argument | Meaning |\n|---|---|\n{rows}")
}

#[test]
fn the_page_of_commands_is_current() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page =
        "# Commands\n\nGenerated from the code. `rollscope [NAME]` opens [the console](../on-call/console.md).\n"
            .to_owned();
    for command in cli.get_subcommands() {
        page += &format!("\n## {}\n\n{}.\n\n{}", command.get_name(), command.get_about().unwrap(), options(command));
    }
    page += &format!("\n## Options of every command\n\n{}", options(&cli));
    crate::tui::tests::generated::assert_generated("docs/reference/commands.md", &page);
}
