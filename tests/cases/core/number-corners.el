;;; number-corners.el --- limits, signs and errors of arithmetic  -*- lexical-binding: t -*-

(defmacro show (&rest forms)
  "Print each of FORMS with its value, or the error it signals."
  `(dolist (form ',forms)
     (let ((print-circle t) (print-escape-newlines t) (text-quoting-style 'grave))
       (princ (format "%S => " form))
       (prin1 (condition-case err (eval form t) (error err)))
       (terpri))))

(defun table (function operands)
  "Print FUNCTION of every pair of OPERANDS, a row to a line."
  (dolist (a operands)
    (prin1 (mapcar (lambda (b) (condition-case err (funcall function a b) (error (car err)))) operands))
    (terpri)))

(dolist (function '(/ % mod floor ceiling round truncate < = max logand logior))
  (print function)
  (table function (list 0 -1 2 -7 most-negative-fixnum (1+ most-positive-fixnum) (- (ash 1 64))
                        (1+ (ash 3 64)) -0.0 2.5 (float (ash 1 61)) 1.0e+INF)))

(show
 (+ (ash 1 70) (- (ash 1 70)) 5) (- 1 (ash 1 70) (ash 1 71)) (* 3 (ash 1 70) -5 (ash 1 65)) (* 0 (ash 1 70) 2)
 (+ -0.0) (- 0.0) (/ 0) (/ -0.0) (/ 5 2 2.0) (/ 5 0 2.0) (/ 5 0 'a) (+ 'a) (< 'a) (< 2 1 'a) (max 1 0.0e+NaN 2)
 (max 0.0e+NaN 2) (logand 1.0) (logand 1 'a) (logand 1 1.0) (% 1.0 2) (1+ "a") (abs most-negative-fixnum) (abs 'a)
 (ash 1 (ash 1 70)) (ash 0 (ash 1 70)) (ash -5 (- (ash 1 70))) (ash (- (ash 1 128)) -64) (ash (- -1 (ash 1 128)) -64)
 (ash 1 65536) (logb (ash 1 65535)) (let ((integer-width 0)) (ash 1 127)) (let ((integer-width 0)) (ash 1 128))
 (expt 0 0) (expt -1 (ash 1 70)) (expt 2 (ash 1 70)) (expt 2 -1) (expt -3 81) (expt 2 100000) (expt -8 0.5)
 (logcount -1) (logcount (- (ash 1 64))) (lognot (ash 1 64)) (logb 0) (logb 5e-324) (logb -1.0e+INF) (logb (ash 1 2000))
 (float (1+ (ash 1 53))) (float (+ (ash 1 117) (ash 1 64) 1)) (float (ash 1 1024)) (< (ash 1 1024) 1.0e+INF)
 (= (1+ (ash 1 53)) (float (ash 1 53))) (round 0.5) (round -1.5) (round 1e30) (truncate 0.0e+NaN) (floor 1 0.1)
 (round 1e300 1e-300) (floor 0.0 3) (ffloor 1) (fround -0.5) (frexp 0) (frexp 5e-324) (ldexp 1 1024) (ldexp 1 1.0)
 (log 8 2) (log 1000 10) (isnan (log -1)) (sqrt -1) (asin 2) (atan 0 -1) (copysign 1 2.0) (isnan 1) (mod -1 0.0)
 (random 0) (random 1) (random (- (ash 1 70))) (natnump (random (ash 1 70)))
 (= (progn (random "a") (random)) (progn (random "a") (random)))
 (mapcar #'string-to-number '("" " \t1" "\n1" "+1" "1." "1.e2" ".5" "-.5e1" "1e" "1e+" "1e400" "1.0e+INFx" "0x1" "-0" "-0.0"))
 (string-to-number "ff.8" 16) (string-to-number "12" 2) (string-to-number "1" 17) (string-to-number "1" 1.0)
 (string-to-number "-ffffffffffffffffff" 16) (number-to-string 'a)
 (list 1e21 1e15 123456789012345678.0 1e-5 5e-324 2.2250738585072014e-308 (ldexp 1.0 -44) (ldexp 1.0 89) 9007199254740993.0)
 (mapcar (lambda (spec) (let ((float-output-format spec)) (mapconcat #'number-to-string '(2.5 100.0 1e-7) " ")))
         '("%.0f" "%.2f" "%.3e" "%.2g" "%.0e" "%f" "%.20f" "%.f")))
