;;; collation-by-code.el --- collation in a locale that has no rules  -*- lexical-binding: t -*-

(dolist (pair '(("a" "B") ("é" "z") ("abc" "abc") ("ab" "abc") ("a\0b" "a\0c") ("日本" "日曜") ("\351" "é") (b a)))
  (print (list (string-collate-lessp (car pair) (cadr pair) "C") (string-collate-lessp (cadr pair) (car pair) "C")
               (string-collate-equalp (car pair) (cadr pair) "C"))))
