"""Git: mirrors, commits, trees and submodules. Nothing here knows TVM."""
