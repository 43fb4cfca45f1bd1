"""fairseq tasks. `--user-dir` imports only this package and `models`, so the other registrations happen here."""

import fairseq_cmpt.criterions.joint
import fairseq_cmpt.criterions.labelling
import fairseq_cmpt.models.lr_scheduler
import fairseq_cmpt.models.optimizers
import fairseq_cmpt.tasks.scoring  # noqa: F401
from fairseq_cmpt.support.errors import hide_tracebacks_of_user_errors
from fairseq_cmpt.support.programs import end_with_launcher

hide_tracebacks_of_user_errors()
end_with_launcher()
