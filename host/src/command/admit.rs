//! `podsane admit`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use podsane_engine::admission::{self, Disposition, Request, Route};
use podsane_engine::contract::{Caller, Run};
use podsane_engine::policy::Policy;
use podsane_objects::files;
use podsane_objects::suggestion::unknown;

use super::flags::{PolicyArgs, StateArgs};
use super::output::{Exit, print};
use crate::report::write_json;

/// What `serve` tells a policy by default.
const SETTLE_SECONDS: u64 = 60;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if allowed. 1 if denied. 2 if an input cannot be read or a policy fails."
)]
pub struct AdmitArgs {
    /// An AdmissionReview or a bare AdmissionRequest in JSON, or - for stdin
    review: PathBuf,

    /// The policy to ask, when there are several
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,

    /// Answer as /audit does, which ignores the policy's mode
    #[arg(long)]
    audit: bool,

    #[command(flatten)]
    state: StateArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

pub fn run(args: &AdmitArgs) -> Result<Exit> {
    let stdin = Path::new("-");
    let (name, text) = if args.review == stdin {
        ensure!(
            !args.state.paths.iter().any(|path| path == stdin),
            "stdin cannot be both the review and --state"
        );
        ("stdin".to_owned(), files::decode(io::stdin().lock()))
    } else {
        (
            args.review.display().to_string(),
            files::read_text(&args.review),
        )
    };
    let text = text.context(name.clone())?;
    let mut request = Request::from_review_or_request(&text).context(name.clone())?;
    request.caller = Caller::Verified;

    let mut policies = args.policies.load()?.all_or_error()?;
    let policy = choose(&policies.loaded, args.policy.as_deref())?;
    policies.loaded = vec![policy.clone()];
    let store = Arc::new(args.state.resolve().read(&policies)?);

    let route = if args.audit {
        Route::Audit
    } else {
        Route::Validate
    };
    let run = Run {
        settle_seconds: SETTLE_SECONDS,
        ..Run::default()
    };
    let answer = admission::answer(&policy, &request, route, run, store);
    if let Some(response) = &answer.response {
        print(|out, _| write_json(response, out))?;
    }
    match answer.disposition {
        Disposition::Allowed | Disposition::Mutated | Disposition::WouldDeny(_) => Ok(Exit::Clean),
        Disposition::Denied(_) => Ok(Exit::Findings),
        Disposition::Unreadable(reason) => bail!("{name}: policy `{}`: {reason}", policy.name),
        Disposition::Failed(error) => Err(error),
    }
}

fn choose(policies: &[Arc<Policy>], wanted: Option<&str>) -> Result<Arc<Policy>> {
    let names: Vec<&str> = policies.iter().map(|policy| &*policy.name).collect();
    match (wanted, policies) {
        (None, [only]) => Ok(only.clone()),
        (None, _) => bail!(
            "there are several policies; name one with --policy: {}",
            names.join(", ")
        ),
        (Some(name), _) => {
            let named = policies.iter().find(|policy| &*policy.name == name);
            named
                .cloned()
                .ok_or_else(|| anyhow!(unknown("policy", name, &names)))
        }
    }
}
