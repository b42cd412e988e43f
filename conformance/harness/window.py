"""A window that fills the display and writes down the input that it gets. Run as a script."""

import sys
import tkinter

root = tkinter.Tk()
root.geometry(f"{root.winfo_screenwidth()}x{root.winfo_screenheight()}+0+0")
text = tkinter.Text(root, background="#0000ff")
text.pack(fill="both", expand=True)
log = open(sys.argv[1], "a", buffering=1, encoding="utf-8")  # noqa: SIM115


def held(event):
    return "ctrl+" if event.state & 4 else ""


def on_button(verb, event):
    print(verb, f"{held(event)}{event.num}", event.x_root, event.y_root, file=log)


def on_key(event):
    if not event.keysym.endswith("_L"):
        is_plain = event.char and event.char.isprintable()
        print("key", held(event) + (event.char if is_plain else event.keysym), file=log)


text.bind("<ButtonPress>", lambda event: on_button("down", event))
text.bind("<ButtonRelease>", lambda event: on_button("up", event))
text.bind("<KeyPress>", on_key)
text.wait_visibility()
text.focus_force()
root.update()
print("ready", flush=True)
root.mainloop()
