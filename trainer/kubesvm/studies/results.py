"""The folder that receives a study's CSV and picture."""

from dataclasses import dataclass
from pathlib import Path

from kubesvm.data.storage import check_writable, write_atomically, writing_to
from kubesvm.data.uri import local_path, redacted, scheme
from kubesvm.errors import InputError
from kubesvm.job.canvas import save
from kubesvm.studies.speedup_plot import draw_study
from kubesvm.studies.study import Study
from kubesvm.studies.tables import study_csv


@dataclass(frozen=True)
class Results:
    table: Path
    picture: Path

    def reserve(self) -> None:
        with writing_to(self.table.parent):
            self.table.parent.mkdir(parents=True, exist_ok=True)
        check_writable(self.table)
        check_writable(self.picture)

    def write_table(self, study: Study) -> None:
        """A study that has no time yet writes nothing, so an earlier one's files outlast a false start."""
        if study.series():
            with writing_to(self.table), write_atomically(self.table) as file:
                file.write(study_csv(study))
                self.picture.unlink(missing_ok=True)  # it is of other figures

    def write(self, study: Study) -> None:
        self.write_table(study)
        save(lambda: draw_study(study), self.picture)


def results_in(folder: str, job_output: Path | None = None) -> Results:
    if scheme(folder):
        raise InputError(f"--output: should be a local folder, not {redacted(folder)}")
    path = local_path(folder)
    if job_output and path.resolve() == job_output.resolve():
        raise InputError(f"--output: {folder} is the job's own output; choose another folder")
    with writing_to(path):
        if path.exists() and not path.is_dir():
            raise InputError(f"--output: {folder} is not a folder")
    return Results(path / "speedup.csv", path / "speedup.png")
