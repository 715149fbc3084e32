//! The native integration tests, as modules of one program so that they are linked once.

mod alarms;
mod amqp;
mod bench;
mod check;
mod classroom;
mod command;
mod crashes;
mod damage;
mod differential;
mod live;
mod machine;
mod patterns;
mod programs;
mod routing;
mod run;
mod scenarios;
mod simulation;
mod wire;
