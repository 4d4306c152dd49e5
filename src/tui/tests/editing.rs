use serde_json::json;

use super::harness::{TestConsole, web};
use crate::actions::Action;
use crate::api::CANARY_SUBSET;
use crate::cluster::ClusterError;
use crate::tui::app::event::{ConsoleEvent, Effect};

const PARAMS: &str = "/spec/strategy/canary/trafficRoutings/0/additionalParams";

#[test]
fn a_save_asks_sends_what_was_typed_and_closes_once_stored() {
    let mut ui = TestConsole::release(80, 24);
    assert_eq!(ui.press("e-2<Ctrl-S>").effects, []);
    let [Effect::Send(_, proposal)] = &ui.press("y").effects[..] else { panic!("nothing was sent") };
    assert!(matches!(&proposal.action, Action::SetParams { to, .. } if to[CANARY_SUBSET] == "gray-2"));
    ui.shows("additionalParams of web").stored().hides("additionalParams of web").hides("saved");
    ui.changed(PARAMS, json!({CANARY_SUBSET: "gray-2"})).shows("additionalParams saved");
}

#[test]
fn a_bad_value_is_named_as_it_is_typed_and_cannot_be_saved() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("eX").shows("✗ line 1").shows("DNS label").press("<Ctrl-S>").shows("fix line 1").hides("y yes");
    ui.press("<Backspace>").hides("DNS label");
}

#[test]
fn a_refused_save_keeps_the_text() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("e-2<Ctrl-S>y")
        .event(ConsoleEvent::Written(web(), Err(ClusterError::Refused("the webhook said no".into()))));
    ui.shows("the webhook said no").shows("canarySubsetName: gray-2").press("<Ctrl-S>").shows("y yes");
}

#[test]
fn someone_elses_change_withdraws_the_question_keeps_the_text_and_is_named_in_the_next() {
    let mut ui = TestConsole::release(120, 40);
    ui.press("e-2<Ctrl-S>").changed(PARAMS, json!({CANARY_SUBSET: "gray", "analysis.window": "1m"}));
    ui.hides("y yes").shows("canarySubsetName: gray-2");
    ui.press("<Ctrl-S>").shows("y yes").shows("someone else changed analysis.window");
}

#[test]
fn leaving_asks_only_if_there_is_something_to_lose() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("e<Esc>").hides("additionalParams of");
    ui.press("e-2<Esc>").shows("Discard").press("n").shows("gray-2").press("<Esc>y").hides("gray-2").shows("planned");
}

#[test]
fn tab_completes_a_key_from_any_part_of_it() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("e<Enter>retr<Tab>").shows("2 istio.virtualService.retries: keep");
    ui.press("<Tab>").shows("3 istio.destinationRule.stableSubsetName: stable");
}

#[test]
fn a_paste_keeps_its_lines_and_a_huge_one_is_refused() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("e").paste("\ranalysis.window: 2m\r\nanalysis.windwo: 3m").shows("line 3: analysis.windwo: unknown key");
    ui.paste(&"z".repeat(1 << 20)).shows("Not pasted").hides("zzz");
}

#[test]
fn the_steps_are_validated_and_previewed_as_they_are_typed() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("E").shows("No step can be added").press("<Down><End><Left><Left>0").shows("step 2, traffic");
    ui.press("<Ctrl-S>").shows("fix the errors").press("<Backspace><Backspace>5").shows("valid, not saved");
    ui.shows("2  25%").press("<End><Enter>- {replicas: 3}").shows("there must be 4 steps");
    ui.press("<Esc>").shows("Discard").press("y").hides("Steps of web");

    ui.press("E<Down><End><Left><Left><Backspace>5<Ctrl-S>").shows("25% of the traffic now");
    let [Effect::Send(_, proposal)] = &ui.press("y").effects[..] else { panic!("nothing was sent") };
    assert!(matches!(&proposal.action, Action::SetSteps { to, .. } if to[1]["traffic"] == "25%" && to.len() == 4));
    ui.stored().hides("Steps of web");
}
