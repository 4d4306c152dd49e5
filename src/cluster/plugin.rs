//! Exec credential plugins.
//!
//! kube would run one several times at start, and later behind the console's back, where both would read the keys.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

/// A process has one terminal, whichever context asks for it.
static LENDER: OnceLock<mpsc::UnboundedSender<TerminalRequest>> = OnceLock::new();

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
    let (lender, loans) = mpsc::unbounded_channel();
    LENDER.get_or_init(|| lender);
    loans
}

/// Holds the terminal until the result is dropped.
async fn borrow_terminal(reason: String) -> Option<oneshot::Sender<()>> {
    let ((granted, grant), (held, returned)) = (oneshot::channel(), oneshot::channel());
    LENDER.get()?.send(TerminalRequest { reason, granted, returned }).ok()?;
    grant.await.ok().map(|()| held)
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
    pub(super) fn put_into(self, user: &mut AuthInfo) {
        user.token = self.token.map(Into::into);
        if let Some((certificate, key)) = self.client_certificate_data.zip(self.client_key_data) {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key + "\n").into());
        }
    }
}

/// Runs the plugin once. No error quotes its standard output or its arguments, which may hold secrets.
pub(super) async fn run(plugin: &ExecConfig, context: &str) -> Result<Credential, String> {
    #[derive(Deserialize)]
    struct Reply {
        status: Credential,
    }
    let program = plugin.command.as_deref().ok_or("its credential plugin has no command")?;
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut spec = json!({"interactive": interactive});
    if plugin.provide_cluster_info {
        spec["cluster"] = json!(plugin.cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten());
    command.envs(plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value"))));
    command.env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() });
    // Without a console in the way, even a plugin that reads nothing may have a link to show.
    command.stderr(if interactive || LENDER.get().is_none() { Stdio::inherit() } else { Stdio::piped() });

    let _terminal = if interactive { borrow_terminal(format!("logging in to {context}")).await } else { None };
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap_or_else(|error| Err(error.into()));
    let output = output.map_err(|error| {
        let remedy = plugin.install_hint.as_deref().unwrap_or("install it, or mend the kubeconfig");
        format!("cannot run the credential plugin {program}: {error}; {}", remedy.trim())
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let last_words = said.trim().lines().last().map(|line| format!(": {line}")).unwrap_or_default();
        return Err(format!("the credential plugin {program} failed ({}){last_words}", output.status));
    }
    let reply = serde_saphyr::from_slice::<Reply>(&output.stdout).ok().map(|reply| reply.status);
    reply
        .filter(|it| it.token.is_some() || it.client_key_data.is_some())
        .ok_or_else(|| format!("the credential plugin {program} printed no ExecCredential with a token or a key"))
}
