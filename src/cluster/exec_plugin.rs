//! Exec credential plugins.
//!
//! kube would run one several times at start, and later while the console is open, when both would read the keys.
//! The tests of plugins in tests/cluster/bastion.rs need one prompt, with the terminal to itself.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, mpsc, oneshot};

/// A process has one terminal, whichever context asks for it.
static TERMINAL_REQUESTS: OnceLock<mpsc::UnboundedSender<TerminalRequest>> = OnceLock::new();

/// Plugins of several contexts prompt in turn.
static PROMPTING: Mutex<()> = Mutex::const_new(());

/// A plugin's request for the terminal.
pub(crate) struct TerminalRequest {
    /// A line for the operator, who is about to see the console go.
    pub(crate) reason: String,
    pub(crate) granted: oneshot::Sender<()>,
    /// Ends when the plugin has.
    pub(crate) returned: oneshot::Receiver<()>,
}

/// From now on, a plugin that may prompt asks here first.
pub(crate) fn terminal_requests() -> mpsc::UnboundedReceiver<TerminalRequest> {
    let (sender, requests) = mpsc::unbounded_channel();
    TERMINAL_REQUESTS.get_or_init(|| sender);
    requests
}

/// The terminal goes back to the console when the result is dropped. `None` if no console is open.
async fn request_terminal(reason: String) -> Option<oneshot::Sender<()>> {
    let (granted, is_granted) = oneshot::channel();
    let (guard, returned) = oneshot::channel();
    TERMINAL_REQUESTS.get()?.send(TerminalRequest { reason, granted, returned }).ok()?;
    is_granted.await.ok()?;
    Some(guard)
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    pub(super) expiration_timestamp: Option<Timestamp>,
}

impl Credential {
    pub(super) fn apply_to(self, user: &mut AuthInfo) {
        user.token = self.token.map(Into::into);
        if let (Some(certificate), Some(key)) = (self.client_certificate_data, self.client_key_data) {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key + "\n").into());
        }
    }
}

/// Runs the plugin once. No error quotes its standard output or its arguments, which may hold secrets.
pub(super) async fn run(plugin: &ExecConfig, context: &str) -> Result<Credential, String> {
    let program = plugin.command.as_deref().ok_or("its credential plugin has no command")?;
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut command = command(program, plugin, interactive);
    let _turn = if interactive { Some(PROMPTING.lock().await) } else { None };
    let _terminal = if interactive { request_terminal(format!("logging in to {context}")).await } else { None };
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap_or_else(|error| Err(error.into()));
    let output = output.map_err(|error| {
        let remedy = plugin.install_hint.as_deref().unwrap_or("install it, or fix the kubeconfig");
        format!("cannot run the credential plugin {program}: {error}; {}", remedy.trim())
    })?;
    if !output.status.success() {
        let failure = format!("the credential plugin {program} failed ({})", output.status);
        return Err(match String::from_utf8_lossy(&output.stderr).trim().lines().last() {
            Some(last_line) => format!("{failure}: {last_line}"),
            None => failure,
        });
    }
    match serde_saphyr::from_slice(&output.stdout) {
        Ok(ExecCredential { status }) if status.token.is_some() || status.client_key_data.is_some() => Ok(status),
        _ => Err(format!("the credential plugin {program} printed no ExecCredential with a token or a key")),
    }
}

fn command(program: &str, plugin: &ExecConfig, interactive: bool) -> Command {
    let mut info =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if plugin.provide_cluster_info {
        info["spec"]["cluster"] = json!(plugin.cluster);
    }
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten());
    for variable in plugin.env.iter().flatten() {
        if let (Some(name), Some(value)) = (variable.get("name"), variable.get("value")) {
            command.env(name, value);
        }
    }
    command.env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() });
    // Without a console in the way, even a plugin that reads nothing may have a link to show.
    command.stderr(if interactive || TERMINAL_REQUESTS.get().is_none() { Stdio::inherit() } else { Stdio::piped() });
    command
}
