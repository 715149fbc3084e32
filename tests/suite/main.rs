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
mod held_letters;
mod hostile;
mod limits;
mod live;
mod long_jobs;
mod machine;
mod old_folders;
mod operating;
mod patterns;
mod programs;
mod routing;
mod run;
mod scenarios;
mod served;
mod simulation;
mod wall_clock;
mod wire;
