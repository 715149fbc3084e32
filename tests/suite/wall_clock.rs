//! A TTL is a length of time, whatever the wall clock does meanwhile.

use warren::store::Limits;
use warren::wire::Value;

use crate::amqp::{Frames, dead_letters, persistent};
use crate::machine::Machine;

#[test]
fn a_jump_moves_no_deadline_with_or_without_a_restart() {
    const YEAR: i64 = 365 * 86_400_000;
    for (jump, restart) in [
        (YEAR, false),
        (-YEAR, false),
        (YEAR, true),
        (-YEAR, true),
        (-56 * YEAR, true),
    ] {
        let mut machine = Machine::fresh(Limits::tiny());
        let delay = dead_letters(&[("x-message-ttl", Value::I64(10_000))]);
        let publish = |frames: Frames| frames.publish("", "delay", persistent(), b"");
        machine.visit(publish(
            Frames::hello()
                .queue("dead", true, &[])
                .queue("delay", true, &delay),
        ));
        machine.wait(1000);
        machine.now.wall = machine.now.wall.saturating_add_signed(jump);
        machine.visit(publish(Frames::hello()));
        machine.wait(1000);
        if restart {
            machine.drive.disk.lose_unsynced();
            machine.advance(1000);
            machine.now.monotonic = 0;
            machine = machine.reopen().unwrap();
        } else {
            machine.wait(1000);
        }
        for (wait, dead) in [(6999, 0), (1, 1), (999, 0), (1, 1)] {
            machine.wait(wait);
            assert_eq!(
                machine.drain("dead").len(),
                dead,
                "after a jump of {jump} ms"
            );
        }
    }
}
