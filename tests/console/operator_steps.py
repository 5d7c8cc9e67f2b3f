"""What a person does in the console."""

from collector_process import OPERATOR_TOKEN


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def sign_in(page, token=OPERATOR_TOKEN):
    dialog = page.get_by_role("dialog", name="Act as the operator")
    dialog.get_by_label("Operator token").fill(token)
    dialog.get_by_label("Your name").fill("on-call")
    press(dialog, "Continue")
