"""File dialogs. Each returns nothing when the user cancels."""

from pathlib import Path

from PyQt6.QtWidgets import QFileDialog, QWidget


def _chosen(dialog: QFileDialog) -> list[Path]:
    paths = [Path(name) for name in dialog.selectedFiles()] if dialog.exec() else []
    dialog.deleteLater()
    return paths


def ask_files(parent: QWidget, title: str, filters: str = "") -> list[Path]:
    dialog = QFileDialog(parent, title, filter=filters)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    return _chosen(dialog)


def ask_file(parent: QWidget, title: str, filters: str = "") -> Path | None:
    dialog = QFileDialog(parent, title, filter=filters)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return next(iter(_chosen(dialog)), None)


def ask_folder(parent: QWidget, title: str, start: Path) -> Path | None:
    dialog = QFileDialog(parent, title, str(start))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    return next(iter(_chosen(dialog)), None)


def ask_target(parent: QWidget, title: str, suggestion: Path) -> Path | None:
    """Where to save. If the file exists, the user has agreed to replace it."""
    dialog = QFileDialog(parent, title)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix)  # added by the dialog, so that it asks about the real name
    dialog.selectFile(str(suggestion))
    return next(iter(_chosen(dialog)), None)
