//! Play, step, scrub, speed, and the broker's plug.

use yew::prelude::*;

use crate::browser::value_of;
use crate::icons::{self, icon, icon_button};
use crate::picture::Stage;
use crate::picture::text::moment;
use crate::player::{PauseOn, PlayerHandle};

const SPEEDS: [(&str, f64); 7] = [
    ("¼×", 0.25),
    ("½×", 0.5),
    ("1×", 1.0),
    ("2×", 2.0),
    ("4×", 4.0),
    ("10×", 10.0),
    ("60×", 60.0),
];
/// The scrubber grows by this much at a time, so that its thumb has somewhere to go.
const SCRUBBER_MS: u64 = 30_000;

pub fn view(player: &PlayerHandle, stage: &Stage) -> Html {
    let deck = player.deck();
    let click = |press: fn(&PlayerHandle)| {
        let player = player.clone();
        Callback::from(move |_: MouseEvent| press(&player))
    };
    let change = |set: fn(&PlayerHandle, &str)| {
        let player = player.clone();
        Callback::from(move |event: Event| set(&player, &value_of(&event)))
    };
    let (position_ms, is_down) = (deck.position_ms(stage), stage.scene().is_down);
    let (name, path, toggle): (_, _, fn(&PlayerHandle)) = if stage.is_playing {
        ("Pause", icons::PAUSE, PlayerHandle::pause)
    } else {
        ("Play", icons::PLAY, PlayerHandle::play)
    };
    let scrub = change(|player, ms| {
        player.pause();
        player.seek(ms.parse().unwrap_or(0));
    });
    let set_speed = change(|player, name| {
        SPEEDS
            .iter()
            .filter(|speed| speed.0 == name)
            .for_each(|speed| player.set_speed(speed.1))
    });
    let pause_on_drop = change(|player, _| {
        let was_on = player.deck().pause_on == Some(PauseOn::Drop);
        player.set_pause_on((!was_on).then_some(PauseOn::Drop));
    });
    let plug = click(|player| {
        let is_down = player.stage().borrow().scene().is_down;
        player.act(if is_down { "restart" } else { "crash" }).ok();
    });
    html! {
        <div class="time-bar" role="group" aria-label="Time">
            { icon_button(icons::RESTART, "Start again", click(PlayerHandle::restart)) }
            <button type="button" class="primary play" aria-label={name} title={name} onclick={click(toggle)}>{ icon(path) }</button>
            { icon_button(icons::STEP, "Step", click(PlayerHandle::step)) }
            { icon_button(icons::NEXT, "Skip to the next event", click(PlayerHandle::skip)) }
            <input type="range" aria-label="Moment" aria-valuetext={moment(position_ms)} min="0" step="100"
                max={((deck.end_ms / SCRUBBER_MS + 1) * SCRUBBER_MS).to_string()} value={position_ms.to_string()}
                oninput={scrub.reform(Event::from)} />
            <span class="clock" role="timer">
                { deck.replay_percent(stage).map_or_else(|| moment(position_ms), |percent| format!("replaying {percent}%")) }
            </span>
            <select aria-label="Speed" onchange={set_speed}>
                { for SPEEDS.iter().map(|&(name, speed)| html! { <option selected={speed == deck.speed}>{ name }</option> }) }
            </select>
            <label><input type="checkbox" checked={deck.pause_on == Some(PauseOn::Drop)} onchange={pause_on_drop} />{ "Pause on drop" }</label>
            <button type="button" class={if is_down { "primary plug" } else { "quiet plug" }} onclick={plug}>
                { icon(icons::PLUG) }<span>{ if is_down { "Plug it back in" } else { "Pull the plug" } }</span>
            </button>
        </div>
    }
}
