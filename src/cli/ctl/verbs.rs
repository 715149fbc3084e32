//! The verbs and their arguments, as rabbitmqctl has them.

use std::path::PathBuf;

#[derive(clap::Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Verb {
    /// Show the version, ports, memory, disk, alarms and totals
    #[command(alias = "cluster_status")]
    Status,
    /// Check that the broker answers
    Ping,
    /// Wait until the broker answers
    AwaitStartup,
    /// Stop the broker on this machine cleanly, and wait until it has
    #[command(alias = "shutdown")]
    Stop,

    /// Make a vhost, unless it exists
    AddVhost {
        name: String,
        #[arg(long)]
        description: Option<String>,
        /// Separated by commas
        #[arg(long)]
        tags: Option<String>,
        /// classic or quorum
        #[arg(long = "default-queue-type", value_name = "TYPE")]
        default_queue_type: Option<String>,
    },
    /// Delete a vhost and all that is in it
    DeleteVhost { name: String },
    /// List the vhosts
    ListVhosts(Columns),

    /// Make a user, without tags or permissions
    AddUser(Credentials),
    /// Delete a user, and close the user's connections
    DeleteUser { name: String },
    /// Give a user a new password
    ChangePassword(Credentials),
    /// Take away a user's password, so that the user cannot log in
    ClearPassword { name: String },
    /// Check a password (exit 1 if it is wrong)
    AuthenticateUser(Credentials),
    /// Replace a user's tags: management, policymaker, monitoring, administrator
    SetUserTags { name: String, tags: Vec<String> },
    /// List the users and their tags
    ListUsers,

    /// Say by three regular expressions what a user may do in the vhost
    SetPermissions(Grant),
    /// The same, in every vhost that exists
    SetPermissionsGlobally(Grant),
    /// Shut a user out of the vhost
    ClearPermissions { user: String },
    /// List who may do what in the vhost
    ListPermissions,
    /// List what a user may do in each vhost
    ListUserPermissions { user: String },

    /// Make or replace a policy
    SetPolicy {
        name: String,
        /// A regular expression over names
        pattern: String,
        /// JSON, such as '{"message-ttl": 60000}'
        definition: String,
        #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
        priority: i64,
        /// all, queues, classic_queues, quorum_queues or exchanges
        #[arg(long = "apply-to", default_value = "all", value_name = "KIND")]
        apply_to: String,
    },
    /// Delete a policy
    ClearPolicy { name: String },
    /// List the vhost's policies
    ListPolicies,

    /// List the vhost's queues
    ListQueues(Columns),
    /// List the vhost's exchanges
    ListExchanges(Columns),
    /// List the vhost's bindings
    ListBindings(Columns),
    /// List the vhost's consumers
    ListConsumers(Columns),
    /// List all connections
    ListConnections(Columns),
    /// List all channels
    ListChannels(Columns),
    /// Delete a queue's ready messages
    PurgeQueue { name: String },
    /// Delete a queue and its messages
    DeleteQueue {
        name: String,
        /// Only if it has no ready messages
        #[arg(long = "if-empty", short = 'e')]
        if_empty: bool,
        /// Only if it has no consumers
        #[arg(long = "if-unused", short = 'u')]
        if_unused: bool,
    },
    /// Close the connection that `list_connections name` calls so
    CloseConnection { name: String, explanation: String },
    /// Close the vhost's connections
    CloseAllConnections {
        explanation: String,
        /// Those of every vhost
        #[arg(long)]
        global: bool,
    },

    /// Import a definitions file, all or nothing; with --vhost, into that vhost
    ImportDefinitions {
        /// [default: standard input]
        file: Option<PathBuf>,
        /// Load the rest of a file that has parts which Warren cannot make, and list those
        #[arg(long = "skip-unsupported")]
        skip_unsupported: bool,
    },
    /// Export the definitions, password hashes too; with --vhost, only that vhost's
    ExportDefinitions {
        /// - for standard output
        file: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Columns {
    /// The columns to show, in place of the usual ones
    pub columns: Vec<String>,
}

#[derive(clap::Args)]
pub struct Credentials {
    pub name: String,
    /// [default: asked for, or else a line of standard input]
    #[arg(allow_hyphen_values = true)]
    pub password: Option<String>,
}

#[derive(clap::Args, serde::Serialize)]
pub struct Grant {
    pub user: String,
    pub configure: String,
    pub write: String,
    pub read: String,
}
