"""A small source file in each language that has a grammar.

In each, `target` is defined on the line marked DEF, used on those marked USE, and otherwise only
mentioned in comments and strings. Beside it are the sections of the definition and of the uses.
"""

SOURCES = {
    "a.py": (
        '''from b import target  # USE
class Box:
    """Calls target."""
    @target  # USE
    async def run(self):
        def inner():
            return f"target {self.target}"  # USE
        return target  # USE
    def target(self): ...  # DEF
    # target
    size = target  # USE
''',
        "Box.target",
        ["(top)", "Box.run", "Box.run.inner", "Box"],
    ),
    "a.js": (
        """class Box {
  constructor() { this.target(); } // USE
  /** target */
  target() { return "target" + /target/; } // DEF
}
export const run = async () => {
  return `target ${target}`; // USE
};
""",
        "Box.target",
        ["Box.constructor", "run"],
    ),
    "a.ts": (
        """export type target = string; // DEF
export enum Size { Big }
namespace Boxes {
  export class Box {
    run = (a: target) => { // USE
      return 'target';
    };
    stop(): target {} // USE
  }
}
""",
        "target",
        ["Boxes.Box.run", "Boxes.Box.stop"],
    ),
    "a.tsx": (
        """const target = 1; // DEF
function Box() {
  return <p id={target}> // USE
    target</p>;
}
""",
        "target",
        ["Box"],
    ),
    "a.c": (
        """#include <target.h>
int *target(void); // USE
#define CALL() \\
  target() /* USE */
static int *
target(void) { // DEF
  puts("target");
}
int run(enum size s) {
  return apply(&target); // USE
}
""",
        "target",
        ["(top)", "CALL", "run"],
    ),
    "a.cpp": (
        """namespace boxes {
struct Box {
  int &run() { return target(); } // USE
};
template <class T>
int &Crate<T>::target() { // DEF
  return R"(target)";
}
}
""",
        "boxes.Crate.target",
        ["boxes.Box.run"],
    ),
    "a.go": (
        """package a
// target is one.
func (b *Box[T]) target() string { // DEF
\treturn `target`
}
func run() {
\tgo b.target() // USE
}
""",
        "Box.target",
        ["run"],
    ),
    "a.rs": (
        """/// target
impl<T> Show for Box<T> {
    #[inline]
    fn target(&self) -> &str { "target" } // DEF
}
fn run() {
    println!("{}", Box::target()); // USE
}
""",
        "Box.target",
        ["run"],
    ),
    "A.java": (
        """enum Box {
  BIG;
  Box() { target(); } // USE
  @Override
  void target() { log("target"); } // DEF
  record Lid() { void run() { call(Box::target); } } // USE
}
""",
        "Box.target",
        ["Box.Box", "Box.Lid.run"],
    ),
    "a.cs": (
        """class Box {
  int target() => @"target".Length; // DEF
  void Run() { Log($"target {target()}"); } // USE
}
""",
        "Box.target",
        ["Box.Run"],
    ),
    "a.rb": (
        """module Boxes
  # target
  def self.target # DEF
    "target"
  end
  def run
    "#{target}" # USE
  end
end
""",
        "Boxes.target",
        ["Boxes.run"],
    ),
    "a.php": (
        """target
<?php
class Box {
  function target() { return 'target'; } // DEF
  function run() { $this->target(); } // USE
}
""",
        "Box.target",
        ["Box.run"],
    ),
    "a.sh": (
        """target() { # DEF
  echo "target" 'target'
}
function run {
  x="$(target)" # USE
  cat <<'END'
target
END
}
""",
        "target",
        ["run"],
    ),
}
